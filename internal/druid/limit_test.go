package druid

import (
	"errors"
	"net/http"
	"strings"
	"testing"
)

func TestALongListIsReadButOneHugeRowIsNot(t *testing.T) {
	row := `"` + strings.Repeat("a", 1<<20) + `"`
	count := 0
	counted := rows(func(*string) error { count++; return nil })
	if err := decodeAll(strings.NewReader("["+strings.Repeat(row+",", 19)+row+"]"), counted); err != nil || count != 20 {
		t.Errorf("read %d of 20 rows: %v", count, err)
	}
	huge := strings.NewReader(`["` + strings.Repeat("a", 3*maxValue) + `"]`)
	if _, refused := errors.AsType[*http.MaxBytesError](decodeAll(huge, counted)); !refused || huge.Len() == 0 {
		t.Errorf("refused: %v, with %d bytes left unread", refused, huge.Len())
	}
}
