// Package admin implements errand admin, the operator's commands. They work directly on a relay's ports, not through
// its HTTP API.
//
// A target, which the flags name, opens a Relay: either a stack on AWS (stack.go) or a local data folder (relay.go).
// Most other files implement one command or group of commands.
package admin

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/shared/account/member"
	"github.com/errand-relay/errand/shared/api"
)

// subcommands lists the constructors of the subcommands.
var subcommands = []func(*target) *cobra.Command{
	adoptCommand,
	auditCommand,
	backupCommand,
	botCommand,
	configCommand,
	deadLettersCommand,
	doctorCommand,
	eraseCommand,
	inviteCommand,
	membersCommand,
	memberCommand("appoint", "Make a member an administrator", appointing(true)),
	memberCommand("dismiss", "Make an administrator an ordinary member", appointing(false)),
	memberCommand("reinstate", "Let a removed member sign in again", (*member.Service).Reinstate),
	memberCommand("remove", "End a member's access and requests, and replace the invitation link",
		(*member.Service).Remove),
	recoverCommand,
	restoreCommand,
	rotateCommand,
	setupCommand,
	usageCommand,
	verifyCommand,
}

// target holds the console, and the flags that say which relay to operate on.
type target struct {
	c *console.Console

	data                   string
	stack, profile, region string
}

// Commands returns errand admin.
func Commands(c *console.Console) []*cobra.Command {
	t := &target{c: c}
	root := &cobra.Command{
		Use:     "admin COMMAND",
		Short:   "Operate a relay",
		GroupID: console.GroupRelay,
		Long: `Operates the relay that your AWS credentials reach, or with --data the one in a
data folder of errand serve or errand dev, whether or not it is running.`,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&t.data, "data", "", "operate the local relay in this `folder`")
	flags.StringVar(&t.stack, "stack", infra.DefaultStack, "the CloudFormation stack's `name`")
	flags.StringVar(&t.profile, "profile", "", "the AWS `profile` (default $AWS_PROFILE)")
	flags.StringVar(&t.region, "region", "", "the AWS `region` (default $AWS_REGION, or the profile's)")
	_ = root.MarkPersistentFlagDirname("data")
	for _, subcommand := range subcommands {
		root.AddCommand(subcommand(t))
	}
	return []*cobra.Command{root}
}

// command returns a command to suggest to the operator. It repeats the flags that chose this relay, because without
// them it would operate on the default stack on AWS.
func (t *target) command(args string) string {
	line := "errand admin"
	for _, flag := range [][2]string{{"data", t.data}, {"profile", t.profile}, {"region", t.region}} {
		if flag[1] != "" {
			line += " --" + flag[0] + " " + console.ShellQuote(flag[1])
		}
	}
	if t.stack != infra.DefaultStack {
		line += " --stack " + t.stack
	}
	return line + " " + args
}

// run returns a cobra RunE that opens the relay, calls do, and closes the relay.
func (t *target) run(do func(ctx context.Context, r *Relay, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		r, err := t.open(command, mustExist)
		if err != nil {
			return err
		}
		err = do(command.Context(), r, args)
		if api.CodeOf(err) == api.CodeUnknownPerson {
			// Dropping the code drops the advice to run errand people, which needs an account.
			err = errors.New(err.Error())
		}
		return errors.Join(err, r.Close())
	}
}

func (t *target) open(command *cobra.Command, folder absentFolder) (*Relay, error) {
	flags := command.Flags()
	if !flags.Changed("data") {
		return t.openAWS(command.Context())
	}
	// An empty --data, as from an unset shell variable, must not fall back to the deployed relay.
	if t.data == "" {
		return nil, console.Usagef("--data is empty: name a folder")
	}
	if flags.Changed("stack") || flags.Changed("profile") || flags.Changed("region") {
		return nil, console.Usagef("--data names a local relay, so it cannot go with --stack, --profile or --region")
	}
	return openFolder(command.Context(), t.data, folder)
}
