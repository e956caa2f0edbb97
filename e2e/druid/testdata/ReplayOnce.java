import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Hands a task one record twice, if it can delete the file in the consumer property "replay.trigger". */
public class ReplayOnce<K, V> implements ConsumerInterceptor<K, V> {
  private File trigger;

  @Override
  public void configure(Map<String, ?> properties) {
    trigger = new File((String) properties.get("replay.trigger"));
  }

  @Override
  public ConsumerRecords<K, V> onConsume(ConsumerRecords<K, V> records) {
    if (records.isEmpty() || !trigger.delete()) {
      return records;
    }
    TopicPartition partition = records.partitions().iterator().next();
    List<ConsumerRecord<K, V>> replayed = new ArrayList<>(records.records(partition));
    replayed.add(replayed.get(0));
    return new ConsumerRecords<>(Map.of(partition, replayed));
  }

  @Override
  public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {}

  @Override
  public void close() {}
}
