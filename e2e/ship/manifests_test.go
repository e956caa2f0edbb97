//go:build e2e

package ship_test

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"lag-exporter/e2e/rig"
)

// workload is the part of a Deployment or StatefulSet that decides how the binary starts.
type workload struct {
	Spec struct{ Template struct{ Spec podSpec } }
}

type podSpec struct {
	Containers []containerSpec
	Volumes    []struct {
		Name   string
		Secret struct {
			SecretName string `yaml:"secretName"`
			Items      []secretItem
		}
	}
}

type secretItem struct{ Key, Path string }

type containerSpec struct {
	Image          string
	Env            []struct{ Name, Value string }
	LivenessProbe  probe `yaml:"livenessProbe"`
	ReadinessProbe probe `yaml:"readinessProbe"`
	VolumeMounts   []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	HTTPGet   *struct{ Path string } `yaml:"httpGet"`
	TCPSocket *struct{ Port string } `yaml:"tcpSocket"`
}

func (c containerSpec) environment() (env []string) {
	for _, variable := range c.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// files are what the kubelet would mount, given the content of each Secret by key.
func (p podSpec) files(secrets map[string]map[string]string) map[string]string {
	folders, files := map[string]string{}, map[string]string{}
	for _, mount := range p.Containers[0].VolumeMounts {
		folders[mount.Name] = mount.MountPath
	}
	for _, volume := range p.Volumes {
		for key, content := range secrets[volume.Secret.SecretName] {
			if items := volume.Secret.Items; len(items) == 0 || slices.Contains(items, secretItem{key, key}) {
				files[path.Join(folders[volume.Name], key)] = content
			}
		}
	}
	return files
}

// decode reads every document of a YAML stream.
func decode[T any](t *testing.T, text string) (all []T) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var one T
		err := decoder.Decode(&one)
		if errors.Is(err, io.EOF) {
			return all
		}
		rig.Must(t, err)
		all = append(all, one)
	}
}

// ofKind reads the rendered objects of one kind, and at least one.
func ofKind[T any](t *testing.T, manifests, kind string) (all []T) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			all = append(all, decode[T](t, document)...)
		}
	}
	if len(all) == 0 {
		t.Fatalf("no %s was rendered", kind)
	}
	return all
}
