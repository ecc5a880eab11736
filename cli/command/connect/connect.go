// Package connect is `errand connect`, which sets a computer up in one command: the connection, an agent, the MCP
// tools and the service. Each step is idempotent, so the command can be run again at any time.
package connect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/agent/kinds"
	"github.com/errand-relay/errand/cli/client"
	agentcmd "github.com/errand-relay/errand/cli/command/agent"
	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/cli/mcp/register"
	"github.com/errand-relay/errand/cli/system/service"
	"github.com/errand-relay/errand/cli/worker"
	"github.com/errand-relay/errand/shared/api"
)

// setup holds the flags and state of one run of the command.
type setup struct {
	*console.Console
	home home.Home
	env  []string

	code, workspace, kind     string
	noAgent, noMCP, noService bool
	repository                agentcmd.RepositoryFlag
}

// Commands returns the connect command.
func Commands(c *console.Console) []*cobra.Command {
	s := &setup{Console: c}
	command := &cobra.Command{
		Use:        "connect URL",
		SuggestFor: []string{"login", "signin", "pair", "setup", "init"},
		Short:      "Connect this computer to your team's relay",
		Long: "Pair this computer, add an agent that works in the current folder, give your coding agents\n" +
			"Errand's tools, and start the worker in the background. Run again, with or without the URL,\n" +
			"it keeps what you chose and repairs the rest. In another repository, it offers another agent.",
		GroupID: console.GroupStart,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if s.home, err = c.Home(); err != nil {
				return err
			}
			s.env = os.Environ()
			s.kind = strings.ToLower(strings.TrimSpace(s.kind))
			return s.run(command.Context(), strings.Join(args, ""))
		},
	}
	flags := command.Flags()
	flags.StringVar(&s.code, "code", "", "the pairing `CODE` from the relay's page")
	flags.StringVar(&s.workspace, "workspace", "", "let the agent work in the folder `DIR` (default the current one)")
	flags.StringVar(&s.kind, "kind", "",
		"the agent to add: claude, codex, gemini, opencode or files (default one that is installed)")
	flags.Var(&s.repository, "repository", agentcmd.RepositoryFlagUsage)
	flags.BoolVar(&s.noAgent, "no-agent", false, "only ask others, and add no agent")
	flags.BoolVar(&s.noMCP, "no-mcp", false, "leave your coding agents' settings alone")
	flags.BoolVar(&s.noService, "no-service", false, "do not start the background service")
	command.MarkFlagsMutuallyExclusive("no-agent", "workspace")
	command.MarkFlagsMutuallyExclusive("no-agent", "kind")
	command.MarkFlagsMutuallyExclusive("no-agent", "repository")
	_ = command.MarkFlagDirname("workspace")
	return []*cobra.Command{command}
}

func (s *setup) run(ctx context.Context, address string) error {
	if err := s.checkFlags(); err != nil {
		return err
	}
	connection, err := s.ensureConnection(ctx, address)
	if err != nil {
		return err
	}
	relay, err := client.New(connection)
	if err != nil {
		return err
	}
	defer relay.Close()
	findings := []console.Finding{{Check: "relay " + connection.Name, Level: console.OK,
		Detail: fmt.Sprintf("connected to %s as %s", connection.URL, connection.Person.Handle)}}

	hasAgent := len(connection.Agents) > 0
	if !s.noAgent {
		added, err := s.addAgent(ctx, relay, connection)
		switch {
		case errors.Is(err, kinds.ErrFolderTooWide):
			findings = append(findings, console.Finding{
				Check: "agent", Level: console.Warning, Detail: "none was added, since " + err.Error(),
			})
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			findings = append(findings, console.Finding{Check: "agent", Level: console.Problem, Detail: console.Explain(err)})
		default:
			hasAgent = true
			if err := s.Print(added, agentcmd.DescribeAgent(connection.Person, added)+"\n"); err != nil {
				return err
			}
		}
	}
	if !s.noMCP {
		for _, preset := range kinds.Installed(s.env) {
			addErr := register.SettingsFor(preset, s.env).Add(agentcmd.MCPServerCommand(s.home))
			findings = append(findings, agentcmd.ToolsFinding(preset, addErr))
		}
	}
	if hasAgent {
		findings = append(findings, s.startWorker(ctx))
		findings = append(findings, agentcmd.CheckAgents(ctx, s.home)...)
	}
	return s.PrintFindings(findings)
}

// checkFlags runs before pairing, so that a mistake in the flags does not use up the code.
func (s *setup) checkFlags() error {
	if s.kind == "" && s.workspace == "" {
		return nil
	}
	if s.kind == "" {
		_, err := kinds.ChooseFolder(s.workspace, s.home, s.env)
		return err
	}
	_, err := kinds.Define(home.Agent{Kind: api.Kind(s.kind), Folder: s.workspace}, s.home, s.env)
	if errors.Is(err, kinds.ErrFolderTooWide) {
		return nil
	}
	return err
}

func (s *setup) startWorker(ctx context.Context) console.Finding {
	err := worker.Refresh(ctx, s.home)
	if err == nil && !s.noService {
		err = agentcmd.StartService(ctx, s.home)
	}
	if err != nil && !errors.Is(err, service.ErrNoManager) {
		return console.Finding{Check: "worker", Level: console.Problem, Detail: err.Error()}
	}
	finding := agentcmd.CheckWorker(ctx, s.home)
	if finding.Level == console.Problem && (err != nil || s.noService) {
		finding.Level = console.Warning
		if err != nil {
			finding.Detail = err.Error()
		}
	}
	return finding
}
