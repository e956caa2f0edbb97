package backup

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// indexFile is written last, so a folder that has it holds a finished backup.
const indexFile = "index.json"

// CheckFolder refuses a folder that holds anything, which may be the only good backup.
func CheckFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty; give each backup a new folder", folder)
	}
	return err
}

// Write saves a file for each consumer and an index. It replaces nothing, and if it fails it leaves no file.
func (b *Backup) Write(folder string) (err error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var written []string
	defer func() {
		for i := 0; err != nil && i < len(written); i++ {
			_ = os.Remove(written[i])
		}
	}()
	create := func(name string, content []byte) error {
		file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		written = append(written, file.Name())
		_, err = file.Write(content)
		return errors.Join(err, file.Sync(), file.Close())
	}
	taken := map[string]bool{}
	for i := range b.Consumers {
		s := &b.Consumers[i]
		s.File = s.fileName(taken)
		if err := create(s.File, s.Body()); err != nil {
			return err
		}
	}
	return create(indexFile, indented(b))
}

// longestStem leaves room for a hash and an extension in the 255 bytes of a file name.
const longestStem = 200

// fileName is safe whatever the consumer is called, and unique even where letter case is ignored.
func (s *Saved) fileName(taken map[string]bool) string {
	stem := string(s.Source) + "@" + url.QueryEscape(s.id.Cluster) + "@" + url.QueryEscape(s.id.Name)
	extension := ".csv"
	if s.Reset != nil {
		stem, extension = string(s.Source)+"@"+url.QueryEscape(s.id.Name), ".json"
	}
	if len(stem) > longestStem || taken[strings.ToLower(stem)] {
		sum := sha256.Sum256([]byte(stem))
		stem = fmt.Sprintf("%.*s@%x", longestStem, stem, sum[:8])
	}
	taken[strings.ToLower(stem)] = true
	return stem + extension
}
