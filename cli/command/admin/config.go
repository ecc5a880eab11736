package admin

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/settings"
)

// maxValueBytes is far larger than any valid setting.
const maxValueBytes = 16 << 10

// shownSetting is a setting as it is printed. A secret's value is masked.
type shownSetting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	About string `json:"about"`
}

func show(s settings.Setting, w *settings.Workspace) shownSetting {
	return shownSetting{Name: s.Name, Value: s.Value(w), About: s.About}
}

func configCommand(t *target) *cobra.Command {
	config := &cobra.Command{Use: "config COMMAND", Short: "Show and change settings, limits and controls"}
	config.AddCommand(&cobra.Command{
		Use: "get [NAME]", Short: "Show one setting, a group such as limits, or all of them",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeSettings, RunE: t.run(t.getSettings),
	}, &cobra.Command{
		Use: "set NAME VALUE", Short: "Change a setting; a VALUE of - is read from stdin",
		Example: `  errand admin config set controls.paused true
  errand admin config set limits.file 5GiB
  errand admin config set slack.signing_secret - < secret.txt`,
		Args: console.Args("NAME", "VALUE"), ValidArgsFunction: completeSettings, RunE: t.run(t.setSetting),
	}, &cobra.Command{
		Use: "unset NAME", Short: "Give a setting its default",
		Args: console.Args("NAME"), ValidArgsFunction: completeSettings,
		RunE: t.run(func(ctx context.Context, r *Relay, args []string) error { return t.change(ctx, r, args[0], "") }),
	})
	return config
}

func completeSettings(
	_ *cobra.Command, args []string, _ string,
) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, s := range settings.All {
			names = append(names, cobra.CompletionWithDesc(s.Name, s.About))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (t *target) getSettings(ctx context.Context, r *Relay, args []string) error {
	w, err := r.Settings(ctx)
	if err != nil {
		return err
	}
	var group []shownSetting
	for _, s := range settings.All {
		if len(args) == 0 || strings.EqualFold(string(s.Provider()), strings.TrimSpace(args[0])) {
			group = append(group, show(s, w))
		}
	}
	if group != nil {
		defer t.noteHalfFilled(w)
		return console.PrintTable(t.c, group, []string{"NAME", "VALUE", "ABOUT"}, func(s shownSetting) []string {
			return []string{s.Name, s.Value, s.About}
		})
	}
	s, err := settings.Find(args[0])
	if err != nil {
		return err
	}
	return t.c.Print(show(s, w), s.Value(w))
}

func (t *target) setSetting(ctx context.Context, r *Relay, args []string) error {
	value := args[1]
	if value == "-" {
		piped, err := io.ReadAll(io.LimitReader(t.c.In, maxValueBytes+1))
		if err != nil {
			return err
		}
		value = strings.TrimPrefix(string(piped), "\ufeff")
	}
	if strings.TrimSpace(value) == "" || len(value) > maxValueBytes {
		return console.Usagef("VALUE is empty or too long; to restore the default, use %s", t.command("config unset"))
	}
	return t.change(ctx, r, args[0], value)
}

func (t *target) change(ctx context.Context, r *Relay, name, value string) error {
	s, err := settings.Find(name)
	if err != nil {
		return err
	}
	if _, err := r.Members.Configure(ctx, account.Operator, map[string]string{s.Name: value}); err != nil {
		return err
	}
	changed, err := r.Settings(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(settings.Providers, s.Provider()) {
		defer t.noteHalfFilled(changed)
	}
	if isEveryoneShutOut(changed) {
		defer t.c.Notef("Warning: %s.", everyoneShutOut)
	}
	if r.AWS != nil && s.Provider() != "controls" {
		defer t.c.Notef("Every function has the change within a minute.")
	}
	return t.c.Print(show(s, changed), s.Name+" = "+s.Value(changed))
}

func (t *target) noteHalfFilled(w *settings.Workspace) {
	for _, problem := range w.IncompleteProviders() {
		t.c.Notef("%v", problem)
	}
}
