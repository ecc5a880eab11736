package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/account/member"
	"github.com/errand-relay/errand/shared/account/signin"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/text"
)

const personHelp = "PERSON is a handle, an account's ID, an email address or a phone number."

func membersCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use: "members", Short: "List everyone who has or had an account", Args: console.Args(),
		RunE: t.run(func(ctx context.Context, r *Relay, _ []string) error {
			var members []api.Member
			for after := ""; ; {
				page, err := r.Members.List(ctx, account.Operator, after)
				if err != nil {
					return err
				}
				members = append(members, page.Items...)
				if page.Next == "" {
					break
				}
				after = page.Next
			}
			if len(members) == 0 {
				t.c.Notef("Nobody has joined yet. For the first administrator's link, run %s.",
					t.command("invite --first-admin"))
			}
			header := []string{"HANDLE", "NAME", "EMAIL", "ROLE", "COMPUTERS", "JOINED", "SIGN-IN"}
			return console.PrintTable(t.c, members, header, func(m api.Member) []string {
				return []string{
					"@" + m.Handle, m.Name, m.Email, role(m), strconv.Itoa(m.Connections), m.Joined.Format(time.DateOnly),
					strings.Join(m.SignIn, ", "),
				}
			})
		}),
	}
}

func role(m api.Member) string {
	switch {
	case m.Removed:
		return "removed"
	case m.Outside:
		return "outside the allowed domains or sign-in"
	case m.Admin:
		return "administrator"
	}
	return "member"
}

type memberChange func(s *member.Service, ctx context.Context, proof account.Proof, who string) (api.Member, error)

func memberCommand(name, short string, change memberChange) func(*target) *cobra.Command {
	return func(t *target) *cobra.Command {
		return &cobra.Command{
			Use: name + " PERSON", Short: short, Long: short + ".\n" + personHelp, Args: console.Args("PERSON"),
			RunE: t.run(func(ctx context.Context, r *Relay, args []string) error {
				m, err := change(r.Members, ctx, account.Operator, args[0])
				if err != nil {
					return err
				}
				return t.c.Print(m, fmt.Sprintf("@%s (%s): %s", m.Handle, m.Name, role(m)))
			}),
		}
	}
}

func appointing(admin bool) memberChange {
	return func(s *member.Service, ctx context.Context, proof account.Proof, who string) (api.Member, error) {
		return s.SetAdmin(ctx, proof, who, admin)
	}
}

func inviteCommand(t *target) *cobra.Command {
	var renew, end, firstAdmin bool
	command := &cobra.Command{
		Use: "invite", Short: "Print the link that lets a teammate join", Args: console.Args(),
		RunE: t.run(func(ctx context.Context, r *Relay, _ []string) error {
			if firstAdmin {
				url, err := r.SignIn.FirstAdminLink(ctx)
				if err != nil || url == "" {
					return cmp.Or(err, fmt.Errorf("there is an administrator already: use %s or %s",
						t.command("appoint"), t.command("recover")))
				}
				return t.printLink(r, api.Invitation{URL: url, Expires: time.Now().Add(signin.LinkLifetime)})
			}
			if end {
				link, err := r.Members.EndInvitation(ctx, account.Operator)
				if err != nil {
					return err
				}
				return t.c.Print(link, "The invitation link no longer works.")
			}
			link, err := r.Members.Invitation(ctx, account.Operator)
			if err == nil && (renew || link.URL == "") {
				link, err = r.Members.RotateInvitation(ctx, account.Operator)
			}
			if err != nil {
				return err
			}
			return t.printLink(r, link)
		}),
	}
	command.Flags().BoolVar(&renew, "new", false, "end the present link and make another")
	command.Flags().BoolVar(&end, "end", false, "end the present link")
	command.Flags().BoolVar(&firstAdmin, "first-admin", false, "print a one-use link that makes the first administrator")
	command.MarkFlagsMutuallyExclusive("new", "end", "first-admin")
	return command
}

func recoverCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use: "recover PERSON", Short: "Print a one-use link that lets someone back into their account",
		Long: `Whoever opens the link within a day can add a passkey or another way of signing in to the account,
so make sure who is asking, and send it to them alone.
` + personHelp,
		Args: console.Args("PERSON"),
		RunE: t.run(func(ctx context.Context, r *Relay, args []string) error {
			link, err := r.SignIn.RecoveryLink(ctx, args[0])
			if err != nil {
				return err
			}
			return t.printLink(r, link)
		}),
	}
}

func (t *target) printLink(r *Relay, link api.Invitation) error {
	if r.Site.URL == "" {
		t.c.Notef("The relay is not running, so put its address in front of this.")
	}
	return t.c.Print(link, link.URL)
}

func eraseCommand(t *target) *cobra.Command {
	var confirmed bool
	command := &cobra.Command{
		Use: "erase PERSON", Short: "Remove a member and delete their data for good",
		Long: `Deletes their name, addresses, credentials and uploads, and the text, reply and files of every
request that they asked or were asked. Their handle and the audit trails stay.
If this is interrupted, run it again with their handle.
` + personHelp,
		Args: console.Args("PERSON"),
		RunE: t.run(func(ctx context.Context, r *Relay, args []string) error { return t.erase(ctx, r, args[0], confirmed) }),
	}
	command.Flags().BoolVar(&confirmed, "yes", false, "do not ask")
	return command
}

func (t *target) erase(ctx context.Context, r *Relay, who string, confirmed bool) error {
	a, err := store.View(ctx, r.Store, func(tx *store.Tx) (*account.Account, error) { return member.Find(tx, who) })
	if err != nil {
		return err
	}
	if !confirmed {
		if !t.c.Interactive() {
			return console.Usagef("this deletes the data of @%s (%s) for good: pass --yes to go on", a.Handle, a.Name)
		}
		answer, err := t.c.Prompt(ctx,
			fmt.Sprintf("This deletes the data of @%s (%s) for good. Type the handle to go on:", a.Handle, a.Name))
		if err != nil || strings.TrimPrefix(text.Fold(answer), "@") != a.Handle {
			return errors.Join(err, errors.New("nothing was deleted"))
		}
	}
	if err := r.Erase(ctx, a.ID); err != nil {
		return err
	}
	return t.c.Print(api.Person{ID: a.ID, Name: a.Handle, Handle: a.Handle},
		fmt.Sprintf("The data of @%s is deleted. Backups taken before now still have it.", a.Handle))
}

// Erase deletes an account's data. It removes the account first, so that no new data can be added meanwhile.
func (r *Relay) Erase(ctx context.Context, id api.AccountID) error {
	if _, err := r.Members.Remove(ctx, account.Operator, string(id)); err != nil {
		return err
	}
	if err := r.Data().Kinds.Erase(ctx, r.Store, id); err != nil {
		return err
	}
	return r.Members.RecordErased(ctx, id)
}

func usageCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use: "usage", Short: "Show what each account holds against the limits", Args: console.Args(),
		RunE: t.run(func(ctx context.Context, r *Relay, _ []string) error {
			var all api.Usage
			for {
				page, err := r.Quotas.Get(ctx, account.Operator, all.Next)
				if err != nil {
					return err
				}
				page.Accounts = append(all.Accounts, page.Accounts...)
				all = page
				if all.Next == "" {
					break
				}
			}
			table := [][]string{{"HANDLE", "STORED", "UNAPPROVED", "UNFINISHED REQUESTS"}}
			for _, u := range all.Accounts {
				table = append(table, []string{
					"@" + u.Handle, text.Size(u.StoredBytes), text.Size(u.UnapprovedBytes), strconv.Itoa(u.OpenRequests),
				})
			}
			return t.c.Print(all, fmt.Sprintf("%sThe workspace stores %s of its %s.",
				console.Table(table), text.Size(all.StoredBytes), text.Size(all.StoredLimit)))
		}),
	}
}
