package request

import (
	"cmp"
	"path"
	"strings"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/text"
)

// Fact is one line of what an owner is shown before they decide.
type Fact struct{ Name, Value string }

var modeDescription = map[api.Mode]string{
	api.ModeDefault:  " It asks again before a risky step or leaving the folder.",
	api.ModeStrict:   " It asks again before anything but reading.",
	api.ModeReadOnly: " Your policy denies all but reading.",
	api.ModeYolo:     " It will not ask again.",
	"":               " No policy checks its steps.",
}

var sandboxedModeDescription = map[api.Mode]string{
	api.ModeDefault: " It asks before leaving the sandbox.",
	api.ModeYolo:    " It can leave the sandbox without asking.",
	"":              " It cannot leave the sandbox.",
}

// ScopeFacts says in plain words what a run of this profile can reach. For an action, it also says what the run
// could reach if it were lowered to read-only. The program's arguments are left out, because they can hold secrets.
func ScopeFacts(p api.Profile, access api.Access) []Fact {
	if p.Kind == api.KindDevin {
		return devinScope(p)
	}
	facts := []Fact{{"Folder", p.Folder}}
	if access == api.ReadOnly || p.Kind == api.KindFiles { // The file search only reads, whatever it is granted.
		return append(facts, Fact{"Read-only", readOnlyScope(p)})
	}
	who := "It"
	if len(p.Command) > 0 {
		who = "The program " + path.Base(p.Command[0])
	}
	facts = append(facts, Fact{"Action", who + actionScope(p)})
	facts = append(facts, copyFact(p))
	if p.Phone {
		facts = append(facts, Fact{"Phone", "It can see your phone's screen, and tap, type and open apps on it."})
	}
	if p.ReadOnly {
		facts = append(facts, Fact{"If read-only", readOnlyScope(p)})
	}
	return facts
}

// actionScope says what an action run can reach and when it asks, as the rest of a sentence about the program.
func actionScope(p api.Profile) string {
	const asOwner = " can run commands and change files as you, with your tools and logins."
	asks := modeDescription[p.Mode]
	switch p.Sandbox {
	case api.SandboxOn:
		scope := " runs commands in a sandbox, without your other files or logins."
		if len(p.AllowRead) > 0 {
			scope += " They can also read " + strings.Join(p.AllowRead, ", ") + "."
		}
		return scope + cmp.Or(sandboxedModeDescription[p.Mode], asks)
	case api.SandboxUnavailable:
		if p.Mode == api.ModeDefault {
			asks = " It asks before any command that may change something."
		}
		return asOwner + " No sandbox works on your computer." + asks
	case api.SandboxOff:
		return asOwner + " You turned its sandbox off." + asks
	default:
		return asOwner + asks
	}
}

func readOnlyScope(p api.Profile) string {
	sources := []string{"that folder"}
	if len(p.GitHub) > 0 {
		sources = append(sources, "GitHub "+strings.Join(p.GitHub, ", "))
	}
	if len(p.Slack) > 0 {
		sources = append(sources, "Slack channels "+strings.Join(p.Slack, ", "))
	}
	if p.Phone {
		sources = append(sources, "your phone's screen")
	}
	return "It can only read " + strings.Join(sources, "; ") + "."
}

// SlackFacts says where in Slack a request was asked, and who will get its result. It returns nothing for a request
// that was not asked in Slack.
func SlackFacts(o *api.Origin) (facts []Fact) {
	if o == nil {
		return nil
	}
	if !o.Direct {
		facts = append(facts, Fact{"Thread", "#" + o.Name + " " + o.URL()})
	}
	facts = append(facts, Fact{"Result goes to", o.Audience()})
	if len(o.Context) > 0 {
		facts = append(facts, Fact{
			"Context", "The agent also gets " + text.Count(len(o.Context), "earlier message") + ", shown on the request's page.",
		})
	}
	if o.Said != "" {
		facts = append(facts, Fact{"Worded by a model, from", o.Said})
	}
	return facts
}
