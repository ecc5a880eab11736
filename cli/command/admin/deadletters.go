package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand-relay/errand/cli/command/console"
	"github.com/errand-relay/errand/infra"
	"github.com/errand-relay/errand/shared/cloud/aws/sqsqueue"
	"github.com/errand-relay/errand/shared/store/outbox"
)

// everyLetter is the argument that selects all dead letters.
const everyLetter = "all"

func deadLettersCommand(t *target) *cobra.Command {
	dead := &cobra.Command{Use: "dead-letters COMMAND", Short: "See and retry the background work that kept failing"}
	dead.AddCommand(&cobra.Command{
		Use: "list", Short: "List the dead letters", Args: console.Args(),
		RunE: t.run(func(ctx context.Context, r *Relay, _ []string) error {
			letters, err := r.processDeadLetters(ctx, nil, nil)
			if err == nil && len(letters) == 0 {
				t.c.Notef("There are no dead letters.")
			}
			return t.printLetters(letters, err)
		}),
	},
		t.deadLetterCommand("redrive", "Try dead letters again", (*outbox.Outbox).Redrive),
		t.deadLetterCommand("drop", "Give dead letters up for good", (*outbox.Outbox).Drop),
	)
	return dead
}

// deadLetterAction redrives or drops one dead letter.
type deadLetterAction func(*outbox.Outbox, context.Context, outbox.DeadLetter) error

func (t *target) deadLetterCommand(name, short string, do deadLetterAction) *cobra.Command {
	return &cobra.Command{
		Use: name + " ID...|" + everyLetter, Short: short, Args: cobra.MinimumNArgs(1),
		RunE: t.run(func(ctx context.Context, r *Relay, ids []string) error {
			letters, err := r.processDeadLetters(ctx, ids, do)
			for _, id := range ids {
				found := slices.ContainsFunc(letters, func(l outbox.DeadLetter) bool { return selects(id, l) })
				if err == nil && !found && !strings.EqualFold(id, everyLetter) {
					err = fmt.Errorf("there is no dead letter %s: run %s", id, t.command("dead-letters list"))
				}
			}
			return t.printLetters(letters, err)
		}),
	}
}

func selects(id string, l outbox.DeadLetter) bool {
	return strings.EqualFold(id, everyLetter) || strings.EqualFold(strings.TrimSpace(id), l.ID)
}

// processDeadLetters applies do to the dead letters that ids select, and returns them. If do is nil, it returns all
// the dead letters and changes nothing. Dead letters are the effects that the outbox gave up on and, on AWS, the
// messages in the dead-letter queue.
func (r *Relay) processDeadLetters(
	ctx context.Context, ids []string, do deadLetterAction,
) (picked []outbox.DeadLetter, _ error) {
	take := func(l outbox.DeadLetter) (removed bool, err error) {
		if do == nil {
			picked = append(picked, l)
			return false, nil
		}
		if !slices.ContainsFunc(ids, func(id string) bool { return selects(id, l) }) {
			return false, nil
		}
		if err := do(r.Outbox, ctx, l); err != nil {
			return false, err
		}
		picked = append(picked, l)
		return true, nil
	}
	setAside, err := r.Outbox.DeadLetters(ctx)
	for _, l := range setAside {
		if err == nil {
			_, err = take(l)
		}
	}
	if err != nil || r.AWS == nil {
		return picked, err
	}
	err = sqsqueue.Inspect(ctx, r.AWS.Config, r.AWS.Outputs[infra.OutputDeadLetters], func(message string) (bool, error) {
		l, err := r.Outbox.DescribeMessage(ctx, message)
		if err != nil {
			return false, err
		}
		return take(l)
	})
	return picked, err
}

func (t *target) printLetters(letters []outbox.DeadLetter, failure error) error {
	slices.SortFunc(letters, func(a, b outbox.DeadLetter) int { return a.Due.Compare(b.Due) })
	header := []string{"ID", "KIND", "QUEUE", "DUE", "FAILURES"}
	err := console.PrintTable(t.c, letters, header, func(l outbox.DeadLetter) []string {
		if l.Kind == "" {
			l.Kind = "(handled since)"
		}
		return []string{l.ID, l.Kind, string(l.Queue), l.Due.Format(time.RFC3339), strconv.Itoa(l.Failures)}
	})
	if failure != nil {
		return failure
	}
	return err
}
