package config

import (
	"os"
	"sync"
)

// environment guards the LAG_ variables while From borrows them.
var environment sync.Mutex

// From loads the given variables and no others, for the demo and for tests. envconfig reads only the process's
// environment, so they are put there for a moment.
func From(variables map[string]string) (*Config, error) {
	environment.Lock()
	defer environment.Unlock()
	defer replaceVariables(ourVariables())
	replaceVariables(variables)
	return Load()
}

func replaceVariables(with map[string]string) {
	// Both calls fail only for a name or value that no environment can hold.
	for name := range ourVariables() {
		_ = os.Unsetenv(name)
	}
	for name, value := range with {
		_ = os.Setenv(name, value)
	}
}
