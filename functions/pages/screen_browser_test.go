//go:build browser

package pages_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/errand-relay/errand/cli/live"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

// draw prints to a session's terminal, and takes a frame.
func draw(s *live.Session, format string, args ...any) {
	fmt.Fprintf(s.Terminal(), format, args...)
	s.Terminal().Flush()
}

// seeInView waits until the last text node that has the words is what the window shows at its place.
func (b *tab) seeInView(words string) {
	b.t.Helper()
	until[bool](b, `(words) => {
		const nodes = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
		let found;
		while (nodes.nextNode()) if (nodes.currentNode.data.includes(words)) found = nodes.currentNode.parentElement;
		const box = found.getClientRects()[0];
		return found.contains(document.elementFromPoint(box.x + 2, box.y + box.height / 2)) || null;
	}`, words)
}

func TestTerminalIsShownInColourAndFollowedUntilTheViewerScrollsUp(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	owner, guest := r.Add("owner"), r.Add("guest")
	g := open(t, r, guest, "/live")
	s := owner.Stream(api.OpenLive{Title: "Test the billing service", Viewers: []string{"guest"}})
	draw(s, "$ git stauts\b\b\b\x1b[Ktus\n")
	g.click("Test the billing service") // the list has it without a reload
	g.see("$ git status")
	for i := range 120 {
		draw(s, "line %d of /srv/people/owner/app\n", i)
	}
	draw(s, "\x1b[32mPASS\x1b[m \x1b[1;31mFAIL\x1b[m \x1b[7m 日本語 \x1b[m %s\nPassword:", hostile)
	g.seeInView("Password:")
	g.see("line 0 of ~/app", "!/srv/people")
	until[bool](g, `() => {
		const colour = (words) => getComputedStyle([...document.querySelectorAll("#screen span")]
			.find((span) => span.textContent === words)).color;
		return colour("PASS") !== colour("FAIL") && document.querySelectorAll("#screen .cursor").length === 1 || null;
	}`)
	g.inspect("live-terminal")
	g.seeInView("Password:") // the window has changed size

	g.scrollAheadOfEvent("#terminal", 0)
	draw(s, "%s\nLater output", strings.Repeat("\nmore", 30))
	g.see("Later output")
	g.seeInView("git status")
	g.scrollAheadOfEvent("#terminal", 1_000_000)
	draw(s, "%s\nFollowed again", strings.Repeat("\nmore", 30))
	g.seeInView("Followed again")
	draw(s, "\x1b[?1049h\x1b[Hthe old text\rthe new")
	g.see("the new text", "!Later output")

	check.Must(owner.Client.Uninvite(t.Context(), s.ID, "guest"))
	g.see("Nothing here")
	check.Must(owner.Client.Invite(t.Context(), s.ID, "guest", api.RoleViewer))
	g.see("the new text")
	draw(s, "\x1b[?1049l%s\nAfter the flood", strings.Repeat("\nA line of a great deal of output", 100_000))
	g.seeInView("After the flood")
	g.see("Earlier events")
}

func TestReplayPausesSeeksAndChangesSpeed(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	owner := r.Add("owner")
	s := owner.Stream(api.OpenLive{})
	draw(s, "Drawn once\n")
	for i := range 300 {
		draw(s, "\rstep %d.", i)
	}
	// A day passes before each of these.
	began := check.Must(owner.Client.Live(t.Context(), s.ID)).Created
	for i := range 3 {
		s.Emit(api.LiveEvent{Type: api.EventReply, Text: fmt.Sprint("Reply ", i), At: began.AddDate(0, 0, i-3)})
	}
	check.NoError(t, s.End(t.Context(), "Over."))

	o := open(t, r, owner, "/live/"+string(s.ID))
	o.click("Replay")
	o.see("step 299.", "Reply 2", "Over.", "Play")
	seek := func(cursor int) {
		until[bool](o, `(cursor) => {
			const slider = document.querySelector("#position");
			slider.value = cursor;
			return slider.dispatchEvent(new Event("change", {bubbles: true}));
		}`, cursor)
	}
	seek(281)
	o.see("Drawn once\nstep 279.", "!Over.")
	o.inspect("live-replay")
	setSpeed := func(speed string) {
		until[string](o, `(speed) => document.querySelector("#speed").value = speed`, speed)
	}
	setSpeed("0.5")
	o.click("Play")
	o.see("Reply 0")
	o.click("Pause")
	o.see("Play", "!Over.")
	setSpeed("16")
	o.click("Play")
	o.see("Over.")

	o.visit("/live/" + string(s.ID) + "?after=99999")
	o.see("no event with the number in the link", "step 299.")
	o.visit("/live/continue?code=mistyped")
	o.see("That is not a handoff code")
	o.fill("The handoff code", check.Must(owner.Client.Handoff(t.Context(), s.ID)).Code)
	o.click("Go on")
	o.see("Pass it on")
}

func TestAgentsSessionReadsWellAndKeepsItsHeadingInView(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	owner, guest := r.Add("owner"), r.Add("guest")
	s := owner.Stream(api.OpenLive{Title: "Tidy the parser", Viewers: []string{"guest"}})
	o, g := open(t, r, owner, "/live/"+string(s.ID)), open(t, r, guest, "/live/"+string(s.ID))
	s.Emit(api.LiveEvent{Type: api.EventToolResult, Text: strings.Repeat("folded away\n", 40)})
	s.Emit(api.LiveEvent{Type: api.EventNotice, Text: "Not run, because the owner's policy denies it", Failed: true})
	s.Emit(api.LiveEvent{Type: api.EventReply, Text: "## Plan\n\n1. Fix **the** `lexer_test.go`\n   - and *its* a_b_c\n" +
		"2. See [docs](https://example.com/a) and [this](javascript:alert(1))\n\n```go\nx := *p\n```\n" +
		"| File | Lines |\n|---|---|\n| a.go | 3 |\n\n> " + hostile})
	g.see("Result, 40 lines", "!folded away", "Fix the lexer_test.go", "and its a_b_c", "x := *p", "!##", "!```", "!---")
	const tags = `() => [...document.querySelectorAll(".markdown :is(ol, ul, em, a, pre, th, blockquote)")]
		.map((e) => e.localName).join(" ")`
	if got := until[string](g, tags); !strings.HasPrefix(got, "ol ul em a pre th th blockquote") {
		t.Errorf("the reply has %s", got)
	}
	g.inspect("live-markdown")
	until[bool](g, `() => { scrollTo(0, document.body.scrollHeight); return true }`)
	o.see("x := *p")
	until[bool](o, `() => { scrollTo(0, document.body.scrollHeight); return true }`)
	for i := range 120 {
		s.Emit(api.LiveEvent{Type: api.EventReply, Text: fmt.Sprint("Step ", i, ".")})
	}
	g.seeInView("Step 119.")
	o.seeInView("Step 119.")
	o.seeInView("Tidy the parser")
	until[bool](o, `() => document.querySelector("#heading button").getBoundingClientRect().top >= 0 || null`)
}
