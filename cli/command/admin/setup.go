package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/shared/provider"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store"
)

// finding is one line of what setup or doctor prints.
type finding struct {
	Step    string        `json:"step"`
	Verdict console.Level `json:"verdict"`
	Detail  string        `json:"detail,omitempty"`
	MS      float64       `json:"ms,omitempty"`
}

func (f finding) String() string {
	if f.MS > 0 {
		return fmt.Sprintf("%-8s %-34s %6.0f ms  %s", f.Verdict, f.Step, f.MS, f.Detail)
	}
	return f.Verdict.Line(f.Step, f.Detail)
}

func (t *target) print(f finding) { _ = t.c.Print(f, strings.TrimSpace(f.String())) }

func setupCommand(t *target) *cobra.Command {
	var names []string
	for _, g := range slices.Concat(guides, namedGuides) {
		names = append(names, g.argument())
	}
	return &cobra.Command{
		Use:   "setup [" + strings.Join(names, "|") + "]...",
		Short: "Set up sign-in and each provider, and check their credentials",
		Long: `Walks through sign-in and each provider. Credentials that a provider refuses are not stored.
Without a terminal it asks nothing, and takes each value from its variable.`,
		Example:   `  ERRAND_GOOGLE_CLIENT_ID=... ERRAND_GOOGLE_CLIENT_SECRET=... errand admin setup google </dev/null`,
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: t.run(t.setUp),
	}
}

func (t *target) setUp(ctx context.Context, r *Relay, groups []string) (problem error) {
	if r.Site.URL == "" {
		return errors.New("providers need the relay's URL: start errand serve or errand dev on that folder first")
	}
	chosen := guides
	if len(groups) > 0 {
		notNamed := func(g guide) bool { return !slices.Contains(groups, g.argument()) }
		chosen = slices.DeleteFunc(slices.Concat(namedGuides, guides), notNamed)
	}
	for _, g := range chosen {
		f, err := t.setUpGroup(ctx, r, g)
		if err != nil {
			return err
		}
		t.print(f)
		if f.Verdict == console.Problem {
			problem = console.Exit(console.ExitError)
		}
	}
	if !t.c.Interactive() {
		t.c.Notef("\nWith no terminal, values come only from variables, such as ERRAND_SLACK_CLIENT_ID for slack.client_id.")
	}
	if problem == nil {
		t.c.Notef("\nNext: %s, and then sign in at %s", t.command("doctor"), r.Site.URL)
	}
	return problem
}

// setUpGroup reads one group of settings from the environment or the terminal, and stores it unless the provider
// rejects it.
func (t *target) setUpGroup(ctx context.Context, r *Relay, g guide) (finding, error) {
	stored, err := r.Settings(ctx)
	if err != nil {
		return finding{}, err
	}
	wanted := *stored
	if err := wanted.ReadEnvironment(g.lookupEnv); err != nil {
		//nolint:nilerr // one bad setting must not stop the other providers
		return finding{Step: g.title, Verdict: console.Problem, Detail: err.Error()}, nil
	}
	for again := false; ; again = true {
		if t.c.Interactive() {
			question, defaultYes := "Set up "+g.title+"?", !g.isConfigured(stored)
			if again {
				question, defaultYes = "Try again?", true
			}
			yes, err := t.c.Confirm(ctx, "\n"+question, defaultYes)
			if err != nil {
				return finding{}, err
			}
			if !yes {
				return g.examine(ctx, r.Site.URL, stored), nil
			}
			if err := t.askFor(ctx, g, r.Site.URL, &wanted); err != nil {
				return finding{}, err
			}
		}
		f := g.examine(ctx, r.Site.URL, &wanted)
		switch {
		case f.Verdict == console.OK || f.Verdict == console.Warning:
			return f, r.Store.Do(ctx, func(tx *store.Tx) error {
				w := tx.EditSettings()
				before := *w
				g.copy(w, &wanted)
				r.Members.SweepIfNarrowed(tx, &before, w)
				return nil
			})
		case f.Verdict == console.Off || !t.c.Interactive():
			return f, nil
		}
		t.c.Notef("Not stored: %s.", strings.TrimSuffix(f.Detail, "."))
	}
}

// askFor asks for each of the guide's settings, and repeats a question until its answer is valid.
func (t *target) askFor(ctx context.Context, g guide, url string, w *settings.Workspace) error {
	t.c.Notef("%s\n", g.how(url))
	for i := 0; i < len(g.asks); {
		s, err := settings.Find(string(g.group) + "." + g.asks[i])
		if err != nil {
			return err
		}
		prompt, question := t.c.Prompt, s.About+":"
		if s.Secret {
			prompt = t.c.PromptSecret
		}
		if present := s.Value(w); present != "" {
			question = s.About + " (Enter keeps " + present + "):"
		}
		typed, err := prompt(ctx, question)
		if err != nil {
			return err
		}
		if typed != "" {
			if err := s.Set(w, typed); err != nil {
				t.c.Notef("%v", err)
				continue
			}
		}
		i++
	}
	return nil
}

// lookupEnv looks up a variable, but only for the guide's own settings. An empty variable counts as unset, so that a
// CI job's missing secret does not erase a stored value.
func (g guide) lookupEnv(name string) (string, bool) {
	value := os.Getenv(name)
	return value, strings.TrimSpace(value) != "" && strings.HasPrefix(name, "ERRAND_"+strings.ToUpper(string(g.group))+"_")
}

// isConfigured reports whether any of the guide's settings differs from its default.
func (g guide) isConfigured(w *settings.Workspace) bool {
	defaults := settings.Default()
	return slices.ContainsFunc(settings.All, func(s settings.Setting) bool {
		return s.Provider() == g.group && s.Value(w) != s.Value(&defaults)
	})
}

func (g guide) copy(to, from *settings.Workspace) {
	for _, s := range settings.All {
		if s.Provider() == g.group {
			s.Copy(to, from)
		}
	}
}

func (g guide) examine(ctx context.Context, url string, w *settings.Workspace) finding {
	if !g.isConfigured(w) {
		return finding{Step: g.title, Verdict: console.Off, Detail: cmp.Or(g.unset, "not set up")}
	}
	found, err := g.check(ctx, url, w)
	if r, ok := errors.AsType[remark](err); ok {
		return finding{Step: g.title, Verdict: r.verdict, Detail: r.detail}
	}
	if _, noVerdict := errors.AsType[*provider.Error](err); noVerdict && w.Has(g.group) {
		return finding{Step: g.title, Verdict: console.Warning, Detail: "could not be checked (" + err.Error() + ")"}
	}
	if err != nil {
		return finding{Step: g.title, Verdict: console.Problem, Detail: err.Error()}
	}
	return finding{Step: g.title, Verdict: console.OK, Detail: found}
}
