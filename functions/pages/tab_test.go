//go:build browser

package pages_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
)

// envScreenshots names a folder that receives a screenshot of each inspected page, in each width and theme.
const envScreenshots = "ERRAND_SCREENSHOTS"

// tab is one person's browser. Any script error or Content-Security-Policy violation in it fails the test.
type tab struct {
	driver
	t   testing.TB
	ctx context.Context // for chromedp, in tests that run only in Chromium
	url string          // the relay's URL

	timeout time.Duration // for a download or a change on the page, if the usual time is too short
}

// driver is what each browser does in its own way. A test that uses nothing else can also run in Firefox.
type driver interface {
	navigate(address string)
	// evaluateJSON returns the value of a JavaScript expression, which is a string or a promise of one.
	evaluateJSON(expression string) (string, error)
	clickAt(x, y float64)
	insertText(text string)
	pressControlEnter()
	attach(paths ...string)
	// awaitDownload calls start, and returns the path of the file that the browser then saves.
	awaitDownload(start func()) (string, error)
	inspectPage(name string)
}

// chromium is the driver of a tab in Chromium.
type chromium struct{ *tab }

func newTab(t testing.TB, r *relaytest.Relay) *tab {
	t.Helper()
	if inFirefox {
		return &tab{driver: newFirefoxTab(t), t: t, url: r.URL}
	}
	return newTabAt(t, r.URL)
}

// newTabAt starts Chromium for the relay at url, with any further options.
func newTabAt(t testing.TB, url string, more ...chromedp.ExecAllocatorOption) *tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		program = check.Must(exec.LookPath("google-chrome"))
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WindowSize(1200, 900))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx, url: url}
	b.driver = chromium{b}
	watched := make(chan struct{})
	messages := chromedp.Console(ctx)
	go func() {
		defer close(watched)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy") {
				t.Errorf("the browser reports: %s (%s)", m.Text, m.URL)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); stop(); <-watched })
	return b
}

// open signs a person in, in a browser of their own, and goes to a page.
func open(t testing.TB, r *relaytest.Relay, p *relaytest.Person, path string) *tab {
	t.Helper()
	b := newTab(t, r)
	b.navigate(r.SignInURL(p.ID, path))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if inFirefox {
		b.t.Fatal("this step works only in Chromium: add it to the driver")
	}
	ctx, cancel := context.WithTimeout(b.ctx, relaytest.Timeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b chromium) navigate(address string) { b.t.Helper(); b.do(chromedp.Navigate(address)) }

func (b chromium) clickAt(x, y float64) { b.t.Helper(); b.do(chromedp.MouseClickXY(x, y)) }

func (b chromium) evaluateJSON(expression string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
}

func (b chromium) insertText(text string) {
	check.Must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))
}

func (b chromium) pressControlEnter() {
	b.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
}

func (b *tab) visit(path string) { b.t.Helper(); b.navigate(b.url + path) }

// evaluate calls a JavaScript function in the page. It is an error for the function to return null or nothing.
func evaluate[T any](b *tab, function string, arguments ...any) (value T, err error) {
	encoded, err := b.evaluateJSON(fmt.Sprintf("(async () => JSON.stringify(await (%s)(...%s) ?? null))()",
		function, check.Must(json.Marshal(append([]any{}, arguments...)))))
	if err != nil {
		return value, err
	}
	if encoded == "null" {
		return value, errors.New("the function returned nothing")
	}
	err = json.Unmarshal([]byte(encoded), &value)
	return value, err
}

// until calls a JavaScript function until it returns something other than null without throwing. It polls, because a
// page that is being replaced cannot send a signal.
func until[T any](b *tab, function string, arguments ...any) T {
	b.t.Helper()
	for deadline := time.Now().Add(cmp.Or(b.timeout, relaytest.Timeout/3)); ; time.Sleep(20 * time.Millisecond) {
		value, err := evaluate[T](b, `(...all) => document.readyState === "complete" ? (`+function+`)(...all) : null`,
			arguments...)
		if err == nil {
			return value
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("waited for %q (%v) on a page that says:\n%s", arguments, err, b.text())
		}
	}
}

func (b *tab) text() string {
	b.t.Helper()
	return check.Must(evaluate[string](b, `() => document.body.innerText`))
}

func (b *tab) path() string {
	b.t.Helper()
	return until[string](b, `() => location.pathname + location.search`)
}

// see waits until the page shows all the texts. A text that starts with "!" must be absent instead.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	const showsAll = `(...texts) =>
		texts.every(t => document.body.innerText.includes(t.replace(/^!/, "")) !== t.startsWith("!")) || null`
	until[bool](b, showsAll, anys(texts)...)
}

func anys(texts []string) (all []any) {
	for _, text := range texts {
		all = append(all, text)
	}
	return all
}

// control is a JavaScript function that finds the visible control whose label contains words. Of several, it picks
// the one closest to the text near.
const control = `((selector, words, near) => {
	const name = e => (e.ariaLabel ?? e.labels?.[0]?.innerText ?? e.innerText).trim();
	const distance = e => e.innerText.includes(near) ? 0 : e.parentElement ? 1 + distance(e.parentElement) : Infinity;
	return [...(document.querySelector("dialog[open]") ?? document).querySelectorAll(selector)]
		.filter(e => e.checkVisibility() && name(e).includes(words) && distance(e) < Infinity)
		.sort((a, b) => distance(a) - distance(b) || name(a).length - name(b).length)[0];
})`

// aim is a JavaScript function that returns where to click a control. The page can still move the control before the
// click arrives, as when a timeline loads. The click is then cancelled, and window.clickMissed is set.
const aim = `async (words, near) => {
	const e = ` + control + `("a, button, summary, input", words, near);
	if (e.closest("[data-settling], [aria-busy]")) return null;
	e.scrollIntoView({block: "center"});
	const box = e.getClientRects()[0];
	const moved = () => e.getClientRects()[0]?.x !== box.x || e.getClientRects()[0].y !== box.y;
	// As a person would, wait until the page has stopped moving it.
	await new Promise((done) => setTimeout(done, 50));
	if (moved()) return null;
	window.clickMissed = false;
	window.cancelStrayClick = (event) => {
		if (e.contains(event.target) || !moved()) return;
		window.clickMissed = true;
		event.preventDefault();
		event.stopImmediatePropagation();
	};
	addEventListener("click", cancelStrayClick, {capture: true, once: true});
	return [box.x + box.width / 2, box.y + box.height / 2];
}`

// click sends a real mouse click to a control, so a covered or inert control does not react.
func (b *tab) click(words string, near ...string) {
	b.t.Helper()
	for missed := true; missed; {
		at := until[[2]float64](b, aim, words, strings.Join(near, ""))
		b.clickAt(at[0], at[1])
		// An error means that the click led to another page.
		missed, _ = evaluate[bool](b, `() => (removeEventListener("click", cancelStrayClick, true), clickMissed)`)
	}
}

// confirm clicks a button, and then the button with the same label in the confirmation dialog.
func (b *tab) confirm(words string, near ...string) {
	b.t.Helper()
	b.click(words, near...)
	b.see("Go back")
	b.click(words)
}

// fill replaces the text in a field.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	until[bool](b, `label => { const e = `+control+`("input, textarea", label, ""); e.focus(); e.select(); return true }`,
		label)
	b.insertText(text)
}

func (b *tab) value(label string) string {
	b.t.Helper()
	return until[string](b, `label => `+control+`("input, textarea", label, "").value`, label)
}

// scrollAheadOfEvent scrolls an element, and keeps all later scroll events from the page. A browser sends that event up
// to a frame late, so new content can arrive before it.
func (b *tab) scrollAheadOfEvent(selector string, top int) {
	b.t.Helper()
	until[bool](b, `async (selector, top) => {
		// Let the page finish its first layout.
		await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
		addEventListener("scroll", (event) => event.stopPropagation(), {capture: true});
		document.querySelector(selector).scrollTop = top;
		return true;
	}`, selector, top)
}

func (b *tab) setOffline(offline bool) {
	b.t.Helper()
	check.Must(chromedp.Call(b.ctx, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{
		MatchedNetworkConditions: []*network.Conditions{{Offline: offline, DownloadThroughput: -1, UploadThroughput: -1}},
	}))
	check.Must(chromedp.Call(b.ctx, network.OverrideNetworkState, network.OverrideNetworkStateParams{
		Offline: offline, DownloadThroughput: -1, UploadThroughput: -1,
	}))
}

// download clicks a file's button, and returns the path at which the browser saved it.
func (b *tab) download(name string) string {
	b.t.Helper()
	path, err := b.awaitDownload(func() { b.click("Download " + name) })
	if err != nil {
		b.t.Fatalf("%s was not saved (%v), and the page says:\n%s", name, err, b.text())
	}
	return path
}

func (b chromium) awaitDownload(start func()) (string, error) {
	folder := b.t.TempDir()
	check.Must(chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder, EventsEnabled: new(true),
	}))
	ctx, cancel := context.WithTimeout(b.ctx, cmp.Or(b.timeout, relaytest.Timeout))
	defer cancel()
	progress := chromedp.BrowserEvents(ctx, browser.DownloadProgress)
	start()
	for event, err := range progress {
		if err != nil || event.State == browser.DownloadProgressStateCanceled {
			return "", cmp.Or(err, errors.New("the download was cancelled"))
		}
		if event.State == browser.DownloadProgressStateCompleted {
			break
		}
	}
	return filepath.Join(folder, check.Must(os.ReadDir(folder))[0].Name()), nil
}

// inspect waits for the page to load, and checks its layout.
func (b *tab) inspect(name string) {
	b.t.Helper()
	until[bool](b, `() => true`)
	b.inspectPage(name)
}

// inspectPage runs the axe accessibility checks on the page and checks that it does not overflow. It does so at phone
// and desktop widths, and in both themes.
func (b chromium) inspectPage(name string) {
	b.t.Helper()
	axe := check.Must(os.ReadFile("../../.tools/axe/node_modules/axe-core/axe.min.js"))
	b.do(chromedp.Evaluate[chromedp.Void]("if (!window.axe) {" + string(axe) + "\n}"))
	folder := os.Getenv(envScreenshots)
	for _, screen := range []struct {
		width, height int64
		theme         string
		runAxe        bool // axe needs to see each width and each theme only once
	}{{360, 740, "light", false}, {360, 740, "dark", true}, {1100, 700, "dark", false}, {1100, 700, "light", true}} {
		if !screen.runAxe && folder == "" {
			continue
		}
		b.do(chromedp.EmulateViewport(screen.width, screen.height))
		check.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.theme}},
		}))
		as := fmt.Sprintf("%s-%d-%s", name, screen.width, screen.theme)
		if folder != "" {
			picture := check.Must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))
			check.NoError(b.t, os.MkdirAll(folder, 0o700))
			check.NoError(b.t, os.WriteFile(filepath.Join(folder, as+".png"), picture, 0o600))
		}
		if screen.runAxe {
			for _, fault := range check.Must(evaluate[[]string](b.tab, faults)) {
				b.t.Errorf("%s: %s", as, fault)
			}
		}
	}
}

const faults = `async () => {
	const {violations} = await axe.run({preload: false, resultTypes: ["violations"]});
	const found = violations.map(v => v.impact + " " + v.id + ": " + v.nodes.map(n => n.html.slice(0, 120)).join(" | "));
	const root = document.documentElement;
	if (root.scrollWidth > root.clientWidth) found.push("it is " + root.scrollWidth + " pixels wide");
	if (document.querySelector("body script, [onerror]")) found.push("someone's text became markup");
	if (document.body.innerText.includes("\u202e")) found.push("someone's text can reverse what follows it");
	return found;
}`
