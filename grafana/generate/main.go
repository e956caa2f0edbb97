// Command generate writes the Grafana dashboards in grafana/dashboards. Run it with "go generate ./grafana/...".
package main

//go:generate go run .

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

const outputDir = "../dashboards"

func main() {
	files, err := render()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(outputDir, name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// render gives the content of each dashboard's file, by name.
func render() (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, builder := range map[string]*board{"fleet.json": fleet(), "consumer.json": consumer()} {
		built, err := builder.Build()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		id := uint32(0)
		for _, item := range built.Panels {
			if id++; item.Panel != nil {
				item.Panel.Id = new(id)
			} else {
				item.RowPanel.Id = id
			}
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(built); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		files[name] = text.Bytes()
	}
	return files, nil
}
