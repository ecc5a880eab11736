package admin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/cli/client/transfer"
	"github.com/errand-relay/errand/cli/command/dev"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/account"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/relay/schema"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/backup"
	"github.com/errand-relay/errand/shared/store/seal"
)

func TestBadBackupIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	o := newAdminTeam(t)
	o.askWithFile(o.Asker, "notes")
	recipient, key := newKey(t)
	_, otherKey := newKey(t)
	file := filepath.Join(t.TempDir(), "relay.backup")
	o.run("backup", file, "-r", recipient)
	o.fails("exists and is not a backup", "backup", key, "-r", recipient)
	o.fails("already has accounts", "restore", file, "-i", key)

	content, err := os.ReadFile(file)
	check.NoError(t, err)
	check.NoError(t, os.WriteFile(file+".cut", content[:len(content)-1], 0o600))
	elsewhere := operator{t: t, dir: filepath.Join(t.TempDir(), "new")}
	for _, command := range []string{"verify", "restore"} {
		elsewhere.fails("cut short", command, file+".cut", "-i", key)
		elsewhere.fails("does not open", command, file, "-i", otherKey)
	}
	if _, err := os.Stat(elsewhere.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder was made: %v", err)
	}
}

func TestBackupClearsWhatAKilledOneLeftAndNothingElse(t *testing.T) {
	o, dir := newAdminTeam(t), t.TempDir()
	ages := map[string]time.Duration{
		"killed.1.errand-partial": time.Hour, "running.2.errand-partial": time.Minute, "film.partial": time.Hour,
	}
	for name, age := range ages {
		check.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		check.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
	}
	recipient, _ := newKey(t)
	o.run("backup", filepath.Join(dir, "relay.backup"), "-r", recipient)
	left, _ := fs.Glob(os.DirFS(dir), "*")
	if !slices.Equal(left, []string{"film.partial", "relay.backup", "running.2.errand-partial"}) {
		t.Errorf("the folder holds %q", left)
	}
}

func TestBackupOfARunningRelayRestoresWithItsPassphrase(t *testing.T) {
	t.Setenv("ERRAND_BACKUP_PASSPHRASE", "correct horse\n")
	r := relaytest.Start(t)
	o := &adminTeam{r.AddTeam(), operator{t: t, dir: r.Dir}}
	id := o.askWithFile(o.Asker, "notes")
	file := filepath.Join(t.TempDir(), "relay.backup")
	taken := lines[backup.Summary](t, o.run("--json", "backup", file))[0]

	t.Setenv("ERRAND_BACKUP_PASSPHRASE", "correct horse")
	elsewhere := operator{t: t, dir: filepath.Join(t.TempDir(), "new")}
	code, stdout, stderr := elsewhere.try("restore", file)
	if code != 0 || !strings.Contains(stdout, fmt.Sprintf("Restored %d records", taken.Rows)) ||
		!strings.Contains(stderr, "Blocks, removals and deletions made after that moment are lost") {
		t.Fatalf("the restore exited with %d: %s%s", code, stdout, stderr)
	}
	owner := relaytest.Start(t, func(c *dev.Config) { c.Dir = elsewhere.dir }).Add("owner")
	saved, err := transfer.Download(t.Context(), owner.Client, id, api.SideInputs, t.TempDir(), transfer.Options{})
	check.NoError(t, err)
	if owner.ID != o.Owner.ID || len(saved) != 1 {
		t.Errorf("%s saved %v", owner.ID, saved)
	}
}

func TestRotationResealsEveryRowWhileTheRelayIsInUse(t *testing.T) {
	o := newAdminTeam(t, relaytest.Unlimited)
	asked := []api.RequestID{o.askWithFile(o.Asker, "notes")}
	expiries := map[cloud.Key]time.Time{}
	o.eachRow(func(row, _ cloud.Row) { expiries[row.Key] = row.Expires })

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	load.Go(func() {
		for ctx.Err() == nil {
			request, err := o.Asker.Client.Ask(t.Context(), api.Ask{To: "owner", Text: "More"}, "")
			asked = append(asked, request.ID)
			if err != nil {
				t.Error(err)
			}
		}
	})
	o.run("rotate-keys")
	o.run("rotate-keys")
	stop()
	load.Wait()

	o.Restart()
	o.eachRow(func(row, _ cloud.Row) {
		if expires, known := expiries[row.Key]; seal.KeyOf(row.Data) != 3 || known && !expires.Equal(row.Expires) {
			t.Errorf("%v has key %d, and expires at %v", row.Key, seal.KeyOf(row.Data), row.Expires)
		}
	})
	if keys, err := o.Services().Store.Keys(t.Context()); err != nil || len(keys.Keys) != 1 {
		t.Errorf("%d keys are left: %v", len(keys.Keys), err)
	}
	for _, id := range asked {
		o.Owner.See(id)
	}
}

func TestFunctionThatHoldsTheOldKeyLosesNothingToARotation(t *testing.T) {
	o := newAdminTeam(t)
	ctx, row := t.Context(), store.At[string]("dev#people", "late")
	stale, operators := store.New(o.Ports.Table, o.Ports.Keys), o.Services().Store
	check.NoError(t, stale.EnsureKeys(ctx))
	interrupted := errors.New("interrupted")
	if _, err := operators.RotateKeys(
		ctx,
		func(context.Context) error { return interrupted },
	); !errors.Is(
		err,
		interrupted,
	) {
		t.Fatal(err)
	}
	done, err := operators.RotateKeys(ctx, func(ctx context.Context) error {
		return stale.Do(ctx, func(tx *store.Tx) error { row.Put(tx, new("sealed with the old key")); return nil })
	})
	check.NoError(t, err)
	for _, s := range []*store.Store{stale, operators} {
		value, err := store.View(ctx, s, func(tx *store.Tx) (*string, error) { return row.Peek(tx), nil })
		if err != nil || value == nil || done.Key != 2 {
			t.Errorf("after rotating to key %d, the row is %v: %v", done.Key, value, err)
		}
	}
}

func TestErasedAccountLeavesOnlyItsHandleAndHistory(t *testing.T) {
	o := newAdminTeam(t, relaytest.Providers)
	ctx := t.Context()
	theirs, others := o.askWithFile(o.Asker, "confidential"), o.askWithFile(o.Add("other"), "unrelated")
	o.Owner.Decide(theirs, api.Approve)
	o.Owner.Launch(theirs)
	_, err := o.Asker.Client.NewUpload(ctx, api.NewUpload{Files: []api.NewFile{{Name: "confidential.bin", Size: 1000}}})
	check.NoError(t, err)
	_, err = o.Asker.Client.CreateChannel(ctx, api.NewChannel{People: []string{"owner"}, Topic: "confidential"}, "")
	check.NoError(t, err)

	o.Owner.Decide(o.askWithFile(o.Asker, "confidential, and declined"), api.Decline)

	o.fails("--yes", "erase", "ada-asker")
	o.run("erase", "ada-asker", "--yes")
	o.run("erase", "ada-asker", "--yes")
	o.Drain()
	o.eachRow(func(row, opened cloud.Row) {
		for _, words := range []string{"confidential", "Ada Asker", "ada-asker@example.com"} {
			if bytes.Contains(opened.Data, []byte(words)) {
				t.Errorf("%v still holds %q", row.Key, words)
			}
		}
	})
	if n := o.SearchTextsWith("confidential") + o.SearchTextsWith(`"Ada Asker"`); n != 0 {
		t.Errorf("%d search texts are left", n)
	}
	seen := o.Owner.See(theirs)
	if !seen.Deleted || seen.State != api.Uncertain || o.Owner.See(others).Text != "unrelated" {
		t.Errorf("the owner sees %+v", seen)
	}
	if _, err := o.Asker.Client.Me(ctx); api.CodeOf(err) != api.CodeUnauthenticated {
		t.Errorf("their computer gets %v", err)
	}
	if usage := lines[api.Usage](t, o.run("--json", "usage"))[0]; usage.StoredBytes != int64(len("unrelated")) {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestAuditExportHasEachSortOfActionAndNoContent(t *testing.T) {
	o := newAdminTeam(t)
	id := o.askWithFile(o.Asker, "confidential")
	_, err := transfer.Download(t.Context(), o.Owner.Client, id, api.SideInputs, t.TempDir(), transfer.Options{})
	check.NoError(t, err)
	o.Owner.Decide(id, api.Decline)
	o.run("remove", "ada-asker")
	o.run("reinstate", string(o.Asker.ID))
	link := o.run("invite")
	if !strings.HasPrefix(link, o.URL) || o.run("invite") != link || o.run("invite", "--new") == link {
		t.Errorf("the invitation was %q", link)
	}

	type line struct{ Log, Action, Actor, Request string }
	export := o.run("audit")
	asker, owner := string(o.Asker.ID), string(o.Owner.ID)
	for _, want := range []line{
		{"workspace", "signed_in", owner, ""}, {"workspace", "paired", asker, ""}, {"workspace", "downloaded", owner, ""},
		{"workspace", "removed", "", ""}, {"workspace", "reinstated", "", ""}, {"workspace", "invitation_rotated", "", ""},
		{"request", "asked", asker, string(id)}, {"request", "declined", owner, string(id)},
	} {
		if !slices.Contains(lines[line](t, export), want) {
			t.Errorf("no line has %+v", want)
		}
	}
	if strings.Contains(export, "confidential") || o.run("audit", "--since", time.Now().Format(time.RFC3339Nano)) != "" {
		t.Errorf("the export has too much:\n%s", export)
	}
	o.fails("--since must be", "audit", "--since", "01/02/2030")
}

func TestDeadLetterIsListedAndRedrivenOrDropped(t *testing.T) {
	o := newAdminTeam(t)
	id := o.Asker.Ask("owner", "Find the notes", api.ReadOnly).ID
	// Remove the account, and store dead letters for the sweep that should have ended its requests.
	check.NoError(t, o.Services().Store.Do(t.Context(), func(tx *store.Tx) error {
		a := account.Get(tx, o.Asker.ID)
		a.Removed = true
		account.Save(tx, a)
		payload, err := store.Encode(a.ID)
		for _, name := range []string{"FIRST", "SECOND"} {
			store.At[map[string]any]("dead", "000000000001000#jobs#"+name).
				Put(tx, &map[string]any{"kind": account.AccessReduced.Name, "payload": payload, "failures": 20})
		}
		return err
	}))
	if listed := o.run("dead-letters", "list"); strings.Count(listed, account.AccessReduced.Name) != 2 {
		t.Fatalf("the list is\n%s", listed)
	}
	o.fails("no dead letter THIRD", "dead-letters", "redrive", "THIRD")
	o.run("dead-letters", "drop", "second")
	ctx, cancel := context.WithTimeout(t.Context(), relaytest.Timeout)
	defer cancel()
	redrive, swept := sync.OnceFunc(func() { o.run("dead-letters", "redrive", "all") }), errors.New("swept")
	err := o.Owner.Client.Watch(ctx, api.RequestTopic(id), func(client.Wake) error {
		if strings.Contains(o.run("audit"), "authority_ended") {
			return swept
		}
		redrive()
		return nil
	})
	if left := o.run("dead-letters", "list"); !errors.Is(err, swept) || left != "" {
		t.Errorf("the sweep gave %v, and left\n%s", err, left)
	}
}

// watchedReads calls read for each key that is read in a batch.
type watchedReads struct {
	cloud.Table
	read func(cloud.Key)
}

func (w watchedReads) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	for _, key := range keys {
		w.read(key)
	}
	return w.Table.GetMany(ctx, keys, c)
}

func TestErasingReadsNoRowOfOtherPeoplesAgain(t *testing.T) {
	o := newAdminTeam(t)
	others := o.Add("other").Ask("owner", "Unrelated", api.ReadOnly).ID
	theirs := o.Asker.Ask("owner", "Mine", api.ReadOnly).ID
	var sawTheirs atomic.Bool
	table := watchedReads{o.Ports.Table, func(key cloud.Key) {
		if strings.Contains(key.Partition, string(others)) {
			t.Errorf("%v was read", key)
		} else if strings.Contains(key.Partition, string(theirs)) {
			sawTheirs.Store(true)
		}
	}}
	_, err := o.Services().Members.Remove(t.Context(), account.Operator, string(o.Asker.ID))
	check.NoError(t, err)
	check.NoError(t, schema.RowKinds(o.Services()).Erase(t.Context(), store.New(table, o.Ports.Keys), o.Asker.ID))
	if !sawTheirs.Load() || !o.Owner.See(theirs).Deleted {
		t.Error("their own request was not erased")
	}
}
