//go:build e2e

package commands

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/prometheus/client_golang/prometheus"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/config"
	"lag-exporter/internal/metrics"
	"lag-exporter/internal/sim/scenes"
	"lag-exporter/internal/web"
)

// browser is one tab of a headless Chromium that can reach only loopback.
type browser struct {
	t   *testing.T
	tab context.Context
}

func startBrowser(t *testing.T, flags ...chromedp.ExecAllocatorOption) browser {
	path, err := exec.LookPath("chromium")
	rig.Must(t, err)
	flags = append(flags, chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND , EXCLUDE 127.0.0.1"))
	for _, name := range strings.Fields(`headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update
		disable-sync disable-dev-shm-usage hide-scrollbars no-proxy-server`) {
		flags = append(flags, chromedp.Flag(name, true))
	}
	limited, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	process, stop := chromedp.NewExecAllocator(limited, flags...)
	tab, closeTab := chromedp.NewContext(process)
	t.Cleanup(func() { closeTab(); stop(); cancel() })
	return browser{t, tab}
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	rig.Must(b.t, chromedp.Do(b.tab, actions...))
}

// click waits for the page that the element leads to.
func (b browser) click(selector chromedp.CSS) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.tab, chromedp.Click(selector))
	rig.Must(b.t, err)
}

func (b browser) value(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
	rig.Must(b.t, err)
	return value
}

func (b browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Fatalf("%s is %q, want %q", expression, got, want)
	}
}

func texts(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent.trim()).join('|')", selector)
}

const markupName = `<img src=x onerror="document.title='ran'"><b>&amp;`

func pageOnRealKafka(t *testing.T, k *rig.Kafka) {
	k.CreateTopic(t, "visits", 2)
	k.Produce(t, "visits", 10, 20)
	commit(t, k, "page-reader", "visits", 10, 13)
	commit(t, k, markupName, "visits", 10, 20)
	e := rig.StartExporter(t, "LAG_KAFKA_BROKERS="+k.Bootstrap, "LAG_INTERVAL=1s", "LAG_TOPICS_INCLUDE=visits")
	b := startBrowser(t)
	rig.Eventually(t, "both groups, with a log start", func() error {
		if body := string(e.Get(t, "/api/v1/snapshot")); strings.Count(body, `"start":0`) != 4 {
			return fmt.Errorf("the snapshot is %s", body)
		}
		return nil
	})

	b.do(chromedp.Navigate(e.URL + "/?q=visits"))
	b.expect(texts(".who a")+".split('|').sort().join('|')", markupName+"|page-reader")
	b.expect("document.images.length", "0")

	b.do(chromedp.SendKeys(chromedp.CSS("input[name=q]"), " READER "))
	b.click("button")
	b.expect(texts(".who a"), "page-reader")

	b.click(".who a")
	first := "#partitions tbody:first-of-type "
	b.expect(texts(first+":is([data-name=Lag],[data-name=Start],[data-name=Position],[data-name=End],[data-name=Leader])"), "7|0|13|20|0")

	b.do(chromedp.Navigate(e.URL + "/?q=onerror"))
	b.click(".who a")
	b.expect("document.querySelector('h1').firstChild.data.trim()", markupName)
	b.expect("document.images.length + ' ' + document.title.startsWith('<img')", "0 true")
}

// TestLayout shows a bad night behind a path prefix. SCREENSHOTS names a folder to keep the pictures in.
func TestLayout(t *testing.T) {
	store, err := metrics.NewStore(scenes.BadNight(time.Now()), config.DetailTopic, metrics.Build{}, prometheus.NewRegistry())
	rig.Must(t, err)
	server := httptest.NewServer(http.StripPrefix("/ops/lag", web.Handler(store, "dev")))
	defer server.Close()

	for scheme, background := range map[string]string{"light": "rgb(245, 246, 248)", "dark": "rgb(17, 21, 28)"} {
		t.Run(scheme, func(t *testing.T) {
			b := startBrowser(t, chromedp.Flag("force-dark-mode", scheme == "dark"))
			look := func(name string, width int64) {
				// The colour proves that the policy lets the style sheet through.
				b.expect("getComputedStyle(document.body).backgroundColor", background)
				b.expect("document.documentElement.scrollWidth", fmt.Sprint(width))
				b.expect("performance.getEntriesByType('resource').length", "0")
				if folder := os.Getenv("SCREENSHOTS"); folder != "" {
					picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
					rig.Must(t, err)
					rig.WriteFile(t, filepath.Join(folder, fmt.Sprintf("%s-%s-%d.png", name, scheme, width)), string(picture))
				}
			}
			for _, width := range []int64{1280, 1010, 360} {
				rig.Must(t, store.Publish(scenes.BadNight(time.Now())))
				b.do(chromedp.EmulateViewport(width, 700), chromedp.Navigate(server.URL+"/ops/lag/"))
				look("list", width)
				b.click(".chips a[href*=blind]")
				b.click(".who a")
				b.expect("location.pathname + ' ' + "+texts("#verdict .badge"), "/ops/lag/ Blind")
				look("detail", width)
			}
		})
	}
}
