package backup_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"filippo.io/age"

	"github.com/errand-relay/errand/cli/client"
	"github.com/errand-relay/errand/infra/test/check"
	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/chunk"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
	"github.com/errand-relay/errand/shared/store/backup"
)

func TestCutAlteredOrForeignBackupIsRefused(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	requestInState(team, api.Completed, randomBytes(200<<10))
	file, _ := takeBackup(t, serviceFor(team.Relay))
	plain := check.Must(io.ReadAll(check.Must(age.Decrypt(bytes.NewReader(file), key))))
	encrypt := func(content []byte) []byte {
		var sealed bytes.Buffer
		w := check.Must(age.Encrypt(&sealed, key.Recipient()))
		check.NoError(t, errors.Join(check.ErrorOf(w.Write(content)), w.Close()))
		return sealed.Bytes()
	}
	verify := func(content []byte, key age.Identity) error {
		return check.ErrorOf(backup.Verify(t.Context(), bytes.NewReader(content), serviceFor(team.Relay).Kinds, key))
	}
	check.NoError(t, verify(encrypt(plain), key))
	if err := verify(file, check.Must(age.GenerateX25519Identity())); !errors.Is(err, backup.ErrWrongKey) {
		t.Errorf("with another key: %v", err)
	}
	for words, content := range map[string][]byte{
		"its start is damaged": []byte("some notes"), "is not an Errand backup": encrypt([]byte("some notes\n")),
		"update errand": encrypt([]byte("errand backup 2\n")), "cut short": encrypt(plain[:len(plain)-25]),
		"altered": append(slices.Clone(file), 0),
	} {
		if err := verify(content, key); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	for at := len(file) - 1; at >= 0; at -= 1 + at/20 {
		altered := slices.Clone(file)
		altered[at] ^= 1
		if verify(altered, key) == nil || verify(file[:at], key) == nil {
			t.Errorf("a change or a cut at byte %d of %d went unnoticed", at, len(file))
		}
	}
}

func TestRowOfNoKindFailsTheBackup(t *testing.T) {
	t.Parallel()
	r := relaytest.Start(t)
	check.NoError(t, r.Services().Store.Do(t.Context(), func(tx *store.Tx) error {
		store.At[string]("novelty", "row").Put(tx, new("from a later release"))
		return nil
	}))
	_, err := serviceFor(r).Backup(t.Context(), io.Discard, key.Recipient())
	if err == nil || !strings.Contains(err.Error(), "novelty") {
		t.Errorf("the backup gave %v", err)
	}
}

func TestRowThatOnlyAnEarlierReleaseWroteDoesNotStopABackup(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.Commit(func(tx *store.Tx) {
		store.At[string]("directory-changes", "001798761600000#CHANGE").PutUntil(tx, new("owner"), tx.Now.Add(time.Hour))
	})
	file, _ := takeBackup(t, serviceFor(team.Relay))
	asker := newRestoredRelay(t, file).Add("asker")
	if found := check.Must(client.Collect(asker.Client.People(t.Context(), "owner"), 0)); len(found) != 1 {
		t.Errorf("the restored directory has %v", found)
	}
}

func TestFileThatLacksAChunkIsListed(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	broken := requestInState(team, api.Completed, randomBytes(chunk.Size+1))
	check.NoError(t, team.Ports.Blob.Delete(t.Context(), blobKeys(t, team.Relay)[1:]))
	whole := requestInState(team, api.Completed, randomBytes(0))

	file, taken := takeBackup(t, serviceFor(team.Relay))
	target := relaytest.Start(t)
	summary := check.Must(restore(t, file, serviceFor(target)))
	want := []backup.IncompleteFile{{RecordID: string(broken), Name: "notes.bin", MissingChunks: 1}}
	if !slices.Equal(taken.Incomplete, want) || !slices.Equal(summary.Incomplete, want) {
		t.Errorf("the backup lists %v, and the restore %v", taken.Incomplete, summary.Incomplete)
	}
	now := target.AddTeam()
	replyFile(now.Owner, whole)
}

// hookedPorts calls afterProposal after each read of a proposal, and beforeChunk before each read of a second chunk.
type hookedPorts struct {
	cloud.Table
	cloud.Blob
	afterProposal, beforeChunk func()
}

func (m hookedPorts) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	rows, err := m.Table.GetMany(ctx, keys, c)
	if m.afterProposal != nil && slices.ContainsFunc(keys, func(k cloud.Key) bool { return k.Sort == "proposal" }) {
		m.afterProposal()
	}
	return rows, err
}

func (m hookedPorts) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	if m.beforeChunk != nil && strings.HasSuffix(key, "/1") {
		m.beforeChunk()
	}
	return m.Blob.Read(ctx, key)
}

func (m hookedPorts) install(p *cloud.Ports) {
	m.Table, m.Blob = p.Table, p.Blob
	p.Table, p.Blob = m, m
}

func TestRequestThatChangesMidBackupComesWithItsOwnFiles(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	id, edited := requestInState(team, api.Review, randomBytes(10)), randomBytes(20)
	replacement := team.Owner.Upload("notes.bin", edited)
	file, summary := takeBackup(t, serviceFor(team.Relay, hookedPorts{afterProposal: sync.OnceFunc(func() {
		team.Owner.Draft(id, api.Draft{Text: "Edited", Upload: replacement})
		team.Owner.Decide(id, api.Approve)
	})}.install))

	now := newRestoredRelay(t, file).AddTeam()
	if seen := now.Asker.See(id); seen.Reply != "Edited" || len(summary.Incomplete) != 0 ||
		!bytes.Equal(replyFile(now.Asker, id), edited) {
		t.Errorf("the request came back as %+v, lacking %v", seen, summary.Incomplete)
	}
	trail := check.Must(client.Collect(now.Asker.Client.Audit(t.Context(), id), 100))
	if trail[len(trail)-1].Seq != len(trail) || trail[len(trail)-1].Event != "shared" {
		t.Errorf("its trail is %+v", trail)
	}
}

func TestRequestThatIsDeletedMidBackupLeavesNothingOfItself(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	id := requestInState(team, api.Completed, randomBytes(chunk.Size+1))
	second := blobKeys(t, team.Relay)[1:]
	file, summary := takeBackup(t, serviceFor(team.Relay, hookedPorts{beforeChunk: sync.OnceFunc(func() {
		check.NoError(t, call(t, team.Owner, http.MethodDelete, "/v1/requests/"+string(id), nil))
		check.NoError(t, team.Ports.Blob.Delete(t.Context(), second))
	})}.install))

	now := newRestoredRelay(t, file).AddTeam()
	if seen := now.Asker.See(id); !seen.Deleted || len(summary.Incomplete) != 0 || len(blobKeys(t, now.Relay)) != 0 {
		t.Errorf("the request came back as %+v, lacking %v, with the chunks %v", seen, summary.Incomplete,
			blobKeys(t, now.Relay))
	}
}

// halfApplied makes the first read of a request's audit row find nothing, as if its commit were only partly visible.
type halfApplied struct {
	cloud.Table
	appeared *atomic.Bool
}

func (h halfApplied) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	rows, err := h.Table.GetMany(ctx, keys, c)
	for i, row := range rows {
		if strings.HasPrefix(row.Sort, "audit#") && !h.appeared.Swap(true) {
			rows[i] = cloud.Row{Key: row.Key}
		}
	}
	return rows, err
}

func TestBackupWaitsForTheRestOfACommitThatHasHalfAppeared(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	requestInState(team, api.Pending, randomBytes(10))
	_, whole := takeBackup(t, serviceFor(team.Relay))
	_, got := takeBackup(t, serviceFor(team.Relay, func(p *cloud.Ports) {
		p.Table = halfApplied{p.Table, new(atomic.Bool)}
	}))
	if got.Rows < whole.Rows {
		t.Errorf("it has %d rows of %d", got.Rows, whole.Rows)
	}
}

// busyTable throttles the first attempt at each commit that has several rows.
type busyTable struct {
	cloud.Table
	seen sync.Map
}

func (b *busyTable) Commit(ctx context.Context, writes []cloud.Write) error {
	if len(writes) > 1 {
		if _, again := b.seen.LoadOrStore(writes[0].Key, true); !again {
			return cloud.ErrThrottled
		}
	}
	return b.Table.Commit(ctx, writes)
}

// flakyBlob breaks off the first download of each blob.
type flakyBlob struct {
	cloud.Blob
	seen sync.Map
}

func (s *flakyBlob) Read(ctx context.Context, key string) (io.ReadCloser, error) {
	if _, again := s.seen.LoadOrStore(key, true); !again {
		return io.NopCloser(io.MultiReader(bytes.NewReader(randomBytes(10)), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
	}
	return s.Blob.Read(ctx, key)
}

func TestBackupOutlastsABrokenDownloadAndRestoreAThrottledTable(t *testing.T) {
	t.Parallel()
	team, content := newTeam(t), randomBytes(100)
	id := requestInState(team, api.Completed, content)
	file, _ := takeBackup(t, serviceFor(team.Relay, func(p *cloud.Ports) { p.Blob = &flakyBlob{Blob: p.Blob} }))
	target := relaytest.Start(t)
	check.NoError(t, check.ErrorOf(restore(t, file, serviceFor(target, func(p *cloud.Ports) {
		p.Table = &busyTable{Table: p.Table}
	}))))
	again := target.AddTeam()
	if !bytes.Equal(replyFile(again.Owner, id), content) {
		t.Error("the restored file differs")
	}
}
