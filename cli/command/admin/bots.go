package admin

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/account/member"
	"github.com/errand-relay/errand/shared/api"
)

func botCommand(t *target) *cobra.Command {
	command := &cobra.Command{
		Use: "bot COMMAND", Short: "Manage the bots through which programs ask",
		Long: `A bot can only ask, and sees only its own requests. A program uses it by setting
` + console.EnvURL + ` to the relay's address and ` + console.EnvToken + ` to the bot's token.`,
	}
	command.AddCommand(
		t.botChangeCommand("add", "Make a bot, and print its token", "", (*member.Service).AddBot),
		t.botChangeCommand("token", "Replace a bot's token, and print the new one",
			"This ends its unfinished requests and standing approvals, and the new token cannot read earlier\n"+
				"requests. It also brings back a bot that was revoked.", (*member.Service).ReplaceBotToken),
		t.botChangeCommand("revoke", "End a bot's token, unfinished requests and standing approvals", "",
			(*member.Service).RevokeBot),
		&cobra.Command{Use: "list", Short: "List the bots", Args: console.Args(), RunE: t.run(t.listBots)},
	)
	return command
}

type botChange func(s *member.Service, ctx context.Context, proof account.Proof, name string) (api.Bot, error)

func (t *target) botChangeCommand(name, short, more string, change botChange) *cobra.Command {
	return &cobra.Command{
		Use: name + " NAME", Short: short, Long: short + ".\n" + more, Args: console.Args("NAME"),
		RunE: t.run(func(ctx context.Context, r *Relay, args []string) error {
			bot, err := change(r.Members, ctx, account.Operator, args[0])
			if err != nil {
				return err
			}
			if bot.Token == "" {
				return t.c.Print(bot, fmt.Sprintf("%s is revoked.", bot.Name))
			}
			if !t.c.JSON {
				t.c.Notef("This is the token of %s, and it is not shown again. Set %s to it, and %s to %s.",
					bot.Name, console.EnvToken, console.EnvURL, cmp.Or(r.Site.URL, "the relay's address"))
			}
			return t.c.Print(bot, bot.Token)
		}),
	}
}

func (t *target) listBots(ctx context.Context, r *Relay, _ []string) error {
	bots, err := r.Members.Bots(ctx, account.Operator)
	if err != nil {
		return err
	}
	if len(bots.Items) == 0 {
		t.c.Notef("There are no bots. Make one with %s.", t.command("bot add NAME"))
	}
	return console.PrintTable(t.c, bots.Items, []string{"NAME", "STATE", "TOKEN MADE", "BY"}, func(b api.Bot) []string {
		state := strings.ReplaceAll(string(b.State), "_", " ")
		return []string{b.Handle, state, b.Issued.Format(time.DateOnly), cmp.Or(b.IssuedBy, "the operator")}
	})
}
