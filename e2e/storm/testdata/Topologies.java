import static org.apache.storm.kafka.spout.FirstPollOffsetStrategy.EARLIEST;
import static org.apache.storm.kafka.spout.FirstPollOffsetStrategy.UNCOMMITTED_EARLIEST;

import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.hooks.BaseWorkerHook;
import org.apache.storm.kafka.spout.FirstPollOffsetStrategy;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.kafka.spout.trident.KafkaTridentSpoutConfig;
import org.apache.storm.kafka.spout.trident.KafkaTridentSpoutOpaque;
import org.apache.storm.kafka.spout.trident.KafkaTridentSpoutTransactional;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.FailedException;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.trident.Stream;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.BaseFilter;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.utils.Utils;

/**
 * A Storm cluster that a test drives through a folder. It carries out the line in the file "command", then deletes the
 * file. Trident fails every tuple of topic T while the file "fail-T" exists, and a KafkaSpout those at offset N
 * while "fail-T-N" does. Trident hangs on them while "hang-T" does.
 *
 * <p>Arguments: the folder, ZooKeeper's port on loopback, Kafka's bootstrap list.
 */
public class Topologies {
    /** The topologies whose worker has not ended. It goes on reading for some seconds after a kill. */
    static final Set<String> WORKERS = ConcurrentHashMap.newKeySet();

    public static void main(String[] args) throws Exception {
        String folder = args[0];
        LocalCluster cluster = new LocalCluster.Builder().withSupervisors(1).withPortsPerSupervisor(8).withDaemonConf(Map.of(
            Config.STORM_ZOOKEEPER_SERVERS, List.of("127.0.0.1"),
            Config.STORM_ZOOKEEPER_PORT, Integer.parseInt(args[1]),
            Config.STORM_LOCAL_HOSTNAME, "localhost",
            // A starved worker must not be taken for a dead one.
            Config.STORM_ZOOKEEPER_SESSION_TIMEOUT, 600_000,
            "supervisor.worker.timeout.secs", 600,
            "supervisor.worker.start.timeout.secs", 600,
            "nimbus.task.timeout.secs", 600,
            "supervisor.monitor.frequency.secs", 1,
            "task.refresh.poll.secs", 1,
            "nimbus.monitor.freq.secs", 2)).build();
        for (Path command = Path.of(folder, "command"); ; Thread.sleep(100)) {
            if (Files.exists(command)) {
                run(cluster, folder, args[2], Files.readString(command).split(" "));
                Files.delete(command);
            }
        }
    }

    /** A command is a verb and a topology. The verbs that submit one go on with its topic and its group id. */
    static void run(LocalCluster cluster, String folder, String brokers, String[] words) throws Exception {
        String name = words[1];
        switch (words[0]) {
            case "kill" -> {
                KillOptions now = new KillOptions();
                now.set_wait_secs(0);
                cluster.killTopologyWithOpts(name, now);
                while (WORKERS.contains(name) || cluster.getTopologySummaries().stream().anyMatch(topology -> topology.get_name().equals(name))) {
                    Thread.sleep(100);
                }
            }
            case "spout" -> submit(cluster, name, spout(folder, brokers, words[2], words[3], EARLIEST));
            case "resume" -> submit(cluster, name, spout(folder, brokers, words[2], words[3], UNCOMMITTED_EARLIEST));
            default -> submit(cluster, name, trident(folder, brokers, words[0], words[2], words[3]));
        }
    }

    static void submit(LocalCluster cluster, String name, StormTopology topology) throws Exception {
        Config config = new Config();
        // A transactional spout takes the replay of a batch for a success if its poll times out, so none may be replayed.
        config.setMessageTimeoutSecs(600);
        // Idle executors sleep instead of spinning.
        config.put(Config.TOPOLOGY_SPOUT_WAIT_PROGRESSIVE_LEVEL3_SLEEP_MILLIS, 20);
        config.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 1);
        config.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL3_SLEEP_MILLIS, 20);
        config.put(Config.TOPOLOGY_BATCH_FLUSH_INTERVAL_MILLIS, 0);
        topology.add_to_worker_hooks(ByteBuffer.wrap(Utils.javaSerialize(new Farewell(name))));
        WORKERS.add(name);
        cluster.submitTopology(name, config, topology);
    }

    static StormTopology spout(String folder, String brokers, String topic, String group, FirstPollOffsetStrategy start) {
        TopologyBuilder topology = new TopologyBuilder();
        topology.setSpout("spout", new KafkaSpout<>(KafkaSpoutConfig.builder(brokers, topic)
            .setProp("group.id", group)
            .setFirstPollOffsetStrategy(start)
            .setOffsetCommitPeriodMs(1000)
            .build()));
        topology.setBolt("bolt", new Bolt(folder)).shuffleGrouping("spout");
        return topology.createTopology();
    }

    /** The spout's id is its topic, a dash and its kind. */
    static StormTopology trident(String folder, String brokers, String kind, String topic, String group) {
        KafkaTridentSpoutConfig<String, String> config = KafkaTridentSpoutConfig.builder(brokers, topic)
            .setProp("group.id", group)
            .setProp("fetch.max.wait.ms", 50)
            .build();
        TridentTopology topology = new TridentTopology();
        Stream stream = switch (kind) {
            case "opaque" -> topology.newStream(topic + "-" + kind, new KafkaTridentSpoutOpaque<>(config));
            case "transactional" -> topology.newStream(topic + "-" + kind, new KafkaTridentSpoutTransactional<>(config));
            default -> throw new IllegalArgumentException(kind);
        };
        stream.shuffle().each(new Fields("topic"), new Filter(folder));
        return topology.build();
    }

    static void failIfTold(String folder, String what) {
        if (Files.exists(Path.of(folder, "fail-" + what))) {
            throw new FailedException();
        }
    }

    static class Farewell extends BaseWorkerHook {
        final String name;

        Farewell(String name) {
            this.name = name;
        }

        @Override
        public void shutdown() {
            WORKERS.remove(name);
        }
    }

    static class Bolt extends BaseBasicBolt {
        final String folder;

        Bolt(String folder) {
            this.folder = folder;
        }

        @Override
        public void execute(Tuple tuple, BasicOutputCollector collector) {
            failIfTold(folder, tuple.getStringByField("topic") + "-" + tuple.getLongByField("offset"));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
        }
    }

    static class Filter extends BaseFilter {
        final String folder;

        Filter(String folder) {
            this.folder = folder;
        }

        @Override
        public boolean isKeep(TridentTuple tuple) {
            failIfTold(folder, tuple.getString(0));
            while (Files.exists(Path.of(folder, "hang-" + tuple.getString(0)))) {
                Utils.sleep(100);
            }
            return true;
        }
    }
}
