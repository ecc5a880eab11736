package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/errand-relay/errand/cli/agent/kinds"
	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/shared/api"
)

func agentCommand(c *console.Console) *cobra.Command {
	command := &cobra.Command{Use: "agent", Short: "Add, list and remove the agents that teammates can ask"}
	command.AddCommand(agentAddCommand(c), agentListCommand(c), &cobra.Command{
		Use:               "remove NAME",
		Short:             "Remove an agent",
		Args:              console.Args("NAME"),
		ValidArgsFunction: completeAgents(c),
		RunE: inHome(c, func(command *cobra.Command, h home.Home, args []string) error {
			if err := worker.RemoveAgent(command.Context(), h, c.ConnectionName, args[0]); err != nil {
				return err
			}
			return c.Print(map[string]string{"removed": args[0]}, "Removed "+args[0]+".")
		}),
	})
	return command
}

// agentFlags are the flags of `errand agent add`.
type agentFlags struct {
	home.Agent
	env        []string
	isDefault  bool
	repository RepositoryFlag
}

func agentAddCommand(c *console.Console) *cobra.Command {
	var given agentFlags
	command := &cobra.Command{
		Use:   "add NAME --kind KIND --workspace DIR [-- PROGRAM ARGS...]",
		Short: "Add an agent, or change one",
		Long:  "Add an agent. For one that exists, change what is given and keep the rest.",
		Example: "  errand agent add release --kind claude --workspace ~/src/app\n" +
			"  errand agent add release --env 'ANTHROPIC_API_KEY=!pass show team/anthropic'\n" +
			"  errand agent add report --kind command --workspace ~/reports -- ./report.sh",
		Args: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			} else if len(args) > 1 {
				return console.Usagef("unexpected argument %q: put -- before the agent's program", args[1])
			}
			return console.Args("NAME")(command, args)
		},
		ValidArgsFunction: completeAgents(c),
		RunE: inHome(c, func(command *cobra.Command, h home.Home, args []string) error {
			connection, err := h.Connection(c.ConnectionName)
			if err != nil {
				return err
			}
			a, _ := connection.Agent(args[0])
			a.Name = args[0]
			if err := given.apply(&a, command.Flags(), args[1:]); err != nil {
				return err
			}
			if a.Folder, err = kinds.ChooseFolder(a.Folder, h, os.Environ()); err != nil {
				return err
			}
			if err := given.repository.Choose(command.Context(), c, connection, &a, os.Environ()); err != nil {
				return err
			}
			add := worker.NewAgent{Agent: a, Connection: connection.Name, Shell: os.Environ(), Default: given.isDefault}
			added, err := worker.AddAgent(command.Context(), h, add)
			if err != nil {
				return err
			}
			if !worker.Running(h) {
				defer c.Notef("No worker is running yet: start one with `errand service start` or `errand worker`.")
			}
			return c.Print(added, DescribeAgent(connection.Person, added))
		}),
	}
	flags := command.Flags()
	flags.StringVar((*string)(&given.Kind), "kind", "", "one of "+strings.Join(kinds.Names(), ", "))
	flags.StringVar(&given.Folder, "workspace", "", "work in the folder `DIR` (default the current one)")
	flags.StringVar(&given.Description, "description", "", "what it is good for, shown in the directory")
	flags.Var(&given.repository, "repository", RepositoryFlagUsage)
	flags.StringVar((*string)(&given.Mode), "mode", "",
		"how much an action run may do unasked: default, strict, read-only or yolo")
	flags.StringArrayVar(&given.env, "env", nil,
		"set `NAME=VALUE` for it; VALUE may be '$OTHER' or '!command', and an empty one unsets")
	flags.StringSliceVar(&given.GitHub, "github", nil,
		"the `OWNER/REPO` list that read-only runs can read, or none (default the folder's remotes)")
	flags.StringSliceVar(&given.Slack, "slack", nil, "the Slack channel `IDS` that read-only runs can read")
	flags.DurationVar(&given.TimeLimit, "time-limit", worker.DefaultTimeLimit, "stop a run after this long")
	flags.BoolVar(&given.InPlace, "in-place", false, "let actions change the folder itself, and not a copy of it")
	flags.BoolVar(&given.Isolate, "isolate", false, "give the actions of a command agent a copy and a sandbox")
	flags.StringArrayVar(&given.Include, "include", nil,
		"put `PATH` in the copy although it is untracked or closed (can be repeated; an empty one clears the list)")
	command.MarkFlagsMutuallyExclusive("in-place", "isolate")
	flags.BoolVar(&given.NoSandbox, "no-sandbox", false, "run its commands as you, with only the policy to check them")
	flags.StringArrayVar(&given.AllowRead, "allow-read", nil,
		"let sandboxed commands also read `DIR`; repeat it for more, or give '' for none")
	flags.BoolVar(&given.Phone, "phone", false, "let its runs look at the paired phone, and its actions use it")
	flags.BoolVar(&given.isDefault, "default", false, "give it the requests that name no agent")
	_ = command.MarkFlagDirname("workspace")
	_ = command.RegisterFlagCompletionFunc("kind",
		cobra.FixedCompletions(kinds.Names(), cobra.ShellCompDirectiveNoFileComp))
	return command
}

// apply copies into a the settings whose flags were given, and leaves the others as they are.
func (given agentFlags) apply(a *home.Agent, flags *pflag.FlagSet, program []string) (err error) {
	if flags.Changed("kind") && !strings.EqualFold(string(given.Kind), string(a.Kind)) {
		a.Kind, a.Command = given.Kind, nil
		if a.Kind == api.KindCommand || a.Kind == api.KindFiles {
			a.Mode = ""
		}
	}
	if a.Kind == "" {
		return console.Usagef("missing --kind: choose one of %s", strings.Join(kinds.Names(), ", "))
	}
	if len(program) > 0 {
		a.Command = program
	}
	flags.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "workspace":
			a.Folder = given.Folder
		case "description":
			a.Description = given.Description
		case "mode":
			a.Mode = api.Mode(strings.ToLower(strings.TrimSpace(string(given.Mode))))
		case "in-place":
			a.InPlace, a.Isolate = given.InPlace, a.Isolate && !given.InPlace
		case "isolate":
			a.Isolate, a.InPlace = given.Isolate, a.InPlace && !given.Isolate
		case "include":
			a.Include = slices.DeleteFunc(given.Include, func(path string) bool { return path == "" })
		case "no-sandbox":
			a.NoSandbox = given.NoSandbox
		case "allow-read":
			a.AllowRead = given.AllowRead
		case "phone":
			a.Phone = given.Phone
		case "time-limit":
			a.TimeLimit = given.TimeLimit
		case "slack":
			a.Slack = nil
			for _, channel := range given.Slack {
				a.Slack = append(a.Slack, strings.ToUpper(strings.TrimSpace(channel)))
			}
		case "github":
			a.GitHub, err = parseRepositories(given.GitHub)
			a.NoRemotes = len(a.GitHub) == 0
		}
	})
	if err != nil {
		return err
	}
	if flags.Changed("include") && len(a.Include) > 0 && (a.InPlace || a.Kind == api.KindCommand && !a.Isolate) {
		return console.Usagef("--include adds to a copy, and this agent works in place: add --isolate")
	}
	a.Env, err = withVariables(a.Env, given.env)
	return err
}

var repository = regexp.MustCompile(`^(?:(?:https://)?github\.com/|git@github\.com:)?([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// parseRepositories turns the values of --github, which may be URLs, into OWNER/REPO names.
func parseRepositories(typed []string) (names []string, err error) {
	for _, name := range typed {
		name = strings.ToLower(strings.TrimSpace(name))
		if match := repository.FindStringSubmatch(name); match != nil {
			names = append(names, match[1])
		} else if name != "none" {
			return nil, console.Usagef("--github takes OWNER/REPO or none, not %q", name)
		}
	}
	return names, nil
}

// withVariables returns a copy of env with the values of --env applied. An empty value removes its variable.
func withVariables(env map[string]string, settings []string) (map[string]string, error) {
	changed := map[string]string{}
	maps.Copy(changed, env)
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok { // The error does not quote the setting, because it may be an API key.
			return nil, console.Usagef("--env takes NAME=VALUE, NAME='$OTHER' or NAME='!command'")
		}
		name = strings.TrimSpace(name)
		if value == "" {
			delete(changed, name)
		} else {
			changed[name] = value
		}
	}
	return changed, nil
}

// DescribeAgent tells an owner what a newly added agent lets their teammates do.
func DescribeAgent(owner api.Person, a api.Agent) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Teammates can ask %s/%s. Once you approve a request, it runs in %s.\n", owner.Handle, a.Name,
		a.Profile.Folder)
	if a.Repository != "" {
		fmt.Fprintf(&b, "They can find it by its repository, %s. To hide that: errand agent add %s --repository none\n",
			a.Repository, a.Name)
	}
	if a.Profile.Copy {
		b.WriteString("An action works in a copy of that folder, and comes back as a patch.\n")
	} else if a.Profile.Kind.CanAct() {
		b.WriteString("An action changes that folder itself.\n")
	}
	if len(a.Profile.GitHub) > 0 {
		fmt.Fprintf(&b, "Read-only runs can also read %s on GitHub, with your gh login.\n",
			strings.Join(a.Profile.GitHub, ", "))
	}
	switch a.Profile.Sandbox {
	case api.SandboxOn:
		b.WriteString("Its commands run in a sandbox, without your other files or logins.\n")
	case api.SandboxOff:
		b.WriteString("Its sandbox is off, so its commands run as you, with your files and logins.\n")
	case api.SandboxUnavailable:
		b.WriteString("No sandbox works for it here, so its commands would run as you: `errand doctor` gives the fix.\n")
	}
	if a.Profile.Phone {
		b.WriteString("Its runs can look at your phone, and its actions can use it: see `errand phone status`.\n")
	}
	if !a.Profile.ReadOnly {
		b.WriteString("It cannot be held to reading, so it takes only requests made with --act.\n")
	}
	if a.Profile.Mode != "" {
		fmt.Fprintf(&b,
			"Their requests use this agent's login and quota, which the terms of a personal subscription may forbid.\n"+
				"To give it a key of its own: errand agent add %s --env 'NAME=!command' (or 'NAME=$OTHER')\n", a.Name)
	}
	return b.String()
}

// listedAgent is a row of `errand agent list`. It leaves out the agent's variables, which may hold a key.
type listedAgent struct {
	Name        string   `json:"name"`
	Kind        api.Kind `json:"kind"`
	Folder      string   `json:"folder"`
	Command     []string `json:"command,omitempty"`
	Description string   `json:"description,omitempty"`
	Repository  string   `json:"repository,omitempty"`
	Default     bool     `json:"default"`
	ReadOnly    bool     `json:"read_only"`
	Problem     string   `json:"problem,omitempty"`
}

func agentListCommand(c *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the agents on this computer",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			relay, err := c.ConnectComputer()
			if err != nil {
				return err
			}
			published, err := relay.Agents(command.Context())
			if err != nil {
				c.Notef("The relay cannot say which is the default: %v", err)
			}
			var listed []listedAgent
			for _, a := range relay.Connection.Agents {
				profile, err := kinds.Profile(command.Context(), a, os.Environ())
				item := listedAgent{
					Name: a.Name, Kind: a.Kind, Folder: a.Folder, Command: a.Command, Description: a.Description,
					ReadOnly: profile.ReadOnly, Repository: a.Repository,
				}
				item.Default = slices.ContainsFunc(published, func(p api.Agent) bool { return p.Default && p.Name == a.Name })
				if err != nil {
					item.Problem = err.Error()
				}
				listed = append(listed, item)
			}
			if len(listed) == 0 {
				c.Notef("This computer has no agents: add one with `errand agent add`.")
			}
			header := []string{"NAME", "KIND", "TAKES", "FOLDER", "REPOSITORY", ""}
			return console.PrintTable(c, listed, header, listedAgent.cells)
		},
	}
}

func (a listedAgent) cells() []string {
	name, takes := a.Name, "actions"
	if a.Default {
		name += " (default)"
	}
	if a.Kind == api.KindFiles {
		takes = "read-only"
	} else if a.ReadOnly {
		takes = "read-only, actions"
	}
	return []string{name, string(a.Kind), takes, a.Folder, cmp.Or(a.Repository, "-"), a.Problem}
}

func completeAgents(c *console.Console) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		relay, _ := c.ConnectComputer()
		for _, a := range relay.Connection.Agents {
			names = append(names, cobra.CompletionWithDesc(a.Name, a.Folder))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
