//go:build browser

package pages_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/errand-relay/errand/cli/command/channel"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
)

func TestPeopleAndChatsTalkOnAChannelsPage(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	a := open(t, team.Relay, team.Asker, "/")
	a.click("Channels")
	a.see("You are in no channel")
	a.click("New channel")
	a.fill("Topic", "Billing migration")
	a.fill("Who to invite", "@owner")
	a.click("Create the channel")
	a.see("There are no messages here.")

	id := check.Must(channel.FindID(t.Context(), team.Asker.Client, a.path()))
	chat := channel.Chat{
		Relay: team.Owner.Client, Channel: id, Participant: check.Must(team.Owner.Client.JoinChannel(t.Context(), id,
			"frontend")).ID,
	}
	a.fill("Your message", "Which column holds the currency?")
	check.Must(chat.Send(t.Context(), hostile, ""))
	a.see(hostileAsShown, "from a chat called")
	a.click("Send")
	a.see("in person", "2 messages")
	read := check.Must(chat.Read(t.Context(), channel.ReadOptions{After: "1", Bytes: 1000}))
	if !strings.HasSuffix(read.Messages[0].Text, "currency?") {
		t.Errorf("the draft did not survive the message that arrived: %+v", read)
	}
	a.inspect("channel")

	for n := range 30 {
		check.Must(chat.Send(t.Context(), "Step "+strconv.Itoa(n), ""))
	}
	a.see("Step 29", "!currency")
	a.click("Earlier messages")
	a.see("currency")
	a.confirm("Close the channel")
	a.see("This channel is closed", "!Your message")
	a.click("Channels")
	a.see("Billing migration", "32 messages", "Closed")
	a.inspect("channels")
}

// inView waits until the element that holds exactly this text is on the screen and uncovered. It returns its position.
func (b *tab) inView(text string) float64 {
	b.t.Helper()
	return until[float64](b, `text => {
		const e = [...document.querySelectorAll(".exact, button")].find(e => e.textContent === text);
		const box = e.getBoundingClientRect();
		return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === e ? box.y : null;
	}`, text)
}

func TestALongChannelBehavesAsAChat(t *testing.T) {
	t.Parallel()
	team := relaytest.NewTeam(t)
	in := api.NewChannel{People: []string{"owner"}, Topic: "Steps"}
	path := "/channels/" + string(post[api.Channel](t, team.Asker.Client, "/v1/channels", in).ID)
	sent := 0
	sendUpTo := func(last int) {
		for ; sent < last; sent++ {
			message := api.NewMessage{Text: "Step " + strconv.Itoa(sent+1)}
			post[api.Message](t, team.Owner.Browser.Client, "/v1"+path+"/messages", message)
		}
	}
	sendUpTo(75)
	a := open(t, team.Relay, team.Asker, path)
	a.inView("Step 75")
	form := a.inView("Send")
	sendUpTo(80)
	a.inView("Step 80")
	if moved := a.inView("Send"); moved != form {
		t.Errorf("new messages moved the form from %v to %v", form, moved)
	}

	until[bool](a, `() => { document.querySelector("#messages").scrollTop = 0; return location.search !== "" || null }`)
	reading := a.inView("Step 51")
	sendUpTo(85)
	a.see("Step 85")
	a.click("Earlier messages")
	a.see("Step 21")
	if moved := a.inView("Step 51"); math.Abs(moved-reading) > 1 {
		t.Errorf("the message that was being read moved from %v to %v", reading, moved)
	}

	a.fill("Your message", "My own")
	a.click("Send")
	a.inView("My own")
	a.inspect("channel-long")

	// The reader scrolls to the oldest message shown, just as a new one would push it off the page.
	sendUpTo(86)
	a.inView("Step 86")
	a.scrollAheadOfEvent("#messages", 0)
	sendUpTo(87)
	a.see("Step 87")
	a.inView("Step 58")
}
