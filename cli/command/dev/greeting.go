package dev

import (
	"fmt"
	"os"
	"strings"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/shared/api"
)

// greeting is the first thing that errand dev prints, once the relay is ready.
type greeting struct {
	URL        string   `json:"url"`
	Data       string   `json:"data"`
	People     []Person `json:"people"`
	AgentPhone *webhook `json:"agentphone,omitempty"`
}

// webhook holds what a program needs in order to sign webhooks as the fake AgentPhone.
type webhook struct {
	Secret   string `json:"secret"`
	AgentID  string `json:"agent_id"`
	NumberID string `json:"number_id"`
	Number   string `json:"number"`
}

// webhook returns nil if the real AgentPhone is in use, because its secret must not be printed.
func (p *Providers) webhook() *webhook {
	if p.real[api.ViaSMS] {
		return nil
	}
	c := p.Phone.Config
	return &webhook{c.WebhookSecret, c.AgentID, c.NumberID, c.Number}
}

func (g greeting) text(kept bool) string {
	var b strings.Builder
	fmt.Fprintf(&b, "The relay is running at %s\n", g.URL)
	if kept {
		fmt.Fprintf(&b, "Its data is in %s\n", g.Data)
	} else {
		b.WriteString("Its data goes when it stops; --data keeps it.\n")
	}
	for _, p := range g.People {
		fmt.Fprintf(&b, "\n%s\n  sign in  %s\n  home     %s\n", p.Name, p.SignInURL, p.Home)
	}
	if len(g.People) > 0 {
		asker, owner := g.People[0], g.People[len(g.People)-1]
		b.WriteString("\nIn other terminals:\n")
		fmt.Fprintf(&b, "  %s agent add search --kind files --workspace .\n", commandAs(owner))
		fmt.Fprintf(&b, "  %s worker\n", commandAs(owner))
		fmt.Fprintf(&b, "  %s ask %s \"Where is the licence?\" --wait\n", commandAs(asker), owner.Handle)
		fmt.Fprintf(&b, "Then sign in as %s to approve.\n", owner.Name)
	}
	b.WriteString("\nCards, texts and emails appear here. Press Ctrl-C to stop.")
	return b.String()
}

// commandAs returns the start of a command line that acts as p. It names this program as the user typed it, because
// it may not be on the PATH.
func commandAs(p Person) string {
	return console.ShellQuote(os.Args[0]) + " --home " + console.ShellQuote(p.Home)
}
