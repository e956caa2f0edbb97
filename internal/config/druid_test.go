package config

import (
	"maps"
	"strings"
	"testing"
)

func TestDruidAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		"HTTP://overlord:8081/":                          "http://overlord:8081",
		"https://gateway/analytics/":                     "https://gateway/analytics",
		"http://router:8888/unified-console.html#tasks":  "http://router:8888",
		"http://[::1]:8081/druid/indexer/v1/supervisor/": "http://[::1]:8081",
	} {
		got, err := (&Druid{URL: List{typed}}).Addresses()
		if err != nil || got[0].String() != want {
			t.Errorf("%s gave %v, %v; want %s", typed, got, err, want)
		}
	}
}

func TestDruidMistakes(t *testing.T) {
	url := List{"http://overlord:8081"}
	for words, settings := range map[string]Druid{
		"address 2 is not like":         {URL: List{url[0], "overlord:8081"}},
		"holds credentials":             {URL: List{"http://me:hunter2@overlord"}},
		"has a query":                   {URL: List{"http://overlord?token=hunter2"}},
		"port above":                    {URL: List{"http://overlord:80810"}},
		"LAG_DRUID_URL is not set":      {Supervisors: List{"clicks"}},
		"LAG_DRUID_USERNAME is not set": {URL: url, Password: "hunter2"},
		"neither LAG_DRUID_PASSWORD":    {URL: url, Username: "me"},
		"holds a colon":                 {URL: url, Username: "me:hunter2", Password: "hunter2"},
		"go together":                   {URL: url, CertFile: "cert.pem"},
	} {
		if err := settings.validate(); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestDruidRoutes(t *testing.T) {
	var routes Routes
	if err := routes.Decode(" clicks = east, a=b=west ,*=rest,"); err != nil || !maps.Equal(routes, Routes{"clicks": "east", "a=b": "west", "*": "rest"}) {
		t.Errorf("got %v, %v", routes, err)
	}
	if routes.Cluster("clicks") != "east" || routes.Cluster("views") != "rest" {
		t.Errorf("%v leads elsewhere", routes)
	}
	for _, bad := range []string{"clicks", "=east", "clicks=", "clicks=east,clicks=west"} {
		if routes.Decode(bad) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
