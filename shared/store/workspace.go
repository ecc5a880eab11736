package store

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/errand-relay/errand/shared/api"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/settings"
	"github.com/errand-relay/errand/shared/store/seal"
)

const (
	// SettingsCacheTTL is how long a Store uses its cached keys and settings before it reads them again.
	SettingsCacheTTL = time.Minute
	// WorkspacePartition holds the rows that belong to no account.
	WorkspacePartition = "workspace"
)

var settingsRow = At[settings.Workspace](WorkspacePartition, "settings")

// workspace is the cached keys and settings, which every transaction needs. It is immutable once it is in the cache.
type workspace struct {
	stored          Keys
	keys            *seal.Keyring
	keysVersion     cloud.Version
	settings        settings.Workspace
	settingsVersion cloud.Version
	readAt          time.Time // zero once invalidated
}

// InvalidateCache makes the next transaction read the keys and settings again.
func (s *Store) InvalidateCache() {
	s.refreshLock <- struct{}{}
	defer func() { <-s.refreshLock }()
	if w := s.workspace.Load(); w != nil {
		old := *w
		old.readAt = time.Time{}
		s.workspace.Store(&old)
	}
}

// cachedWorkspace returns the cached keys and settings, and refreshes them first if they have expired.
func (s *Store) cachedWorkspace(ctx context.Context) (*workspace, error) {
	w := s.workspace.Load()
	// Round(0) selects the wall clock, because the monotonic clock may stop while a Lambda is frozen.
	if w != nil && time.Since(w.readAt.Round(0)).Abs() < SettingsCacheTTL {
		return w, nil
	}
	return s.refresh(ctx, w)
}

// refresh reads the keys and settings again, unless another goroutine has already replaced stale.
func (s *Store) refresh(ctx context.Context, stale *workspace) (*workspace, error) {
	s.refreshLock <- struct{}{}
	defer func() { <-s.refreshLock }()
	if w := s.workspace.Load(); w != stale && !w.readAt.IsZero() {
		return w, nil
	}
	var table string
	var identify errgroup.Group
	identify.Go(func() (err error) {
		table, err = s.table.Identity(ctx)
		return err
	})
	w, err := s.readWorkspace(ctx, stale)
	if failure := identify.Wait(); err == nil && failure != nil {
		err = unavailable(failure)
	}
	if err != nil {
		return nil, err
	}
	// Even a refused workspace is cached, as invalid, so that the next attempt need not unwrap the keys again.
	defer s.workspace.Store(w)
	if err := w.stored.checkServable(table); err != nil && !s.forRepair {
		w.readAt = time.Time{}
		return nil, err
	}
	return w, nil
}

// readWorkspace reads the two rows. It unwraps the keys, which is a call to KMS, only if they differ from stale's.
func (s *Store) readWorkspace(ctx context.Context, stale *workspace) (*workspace, error) {
	w := &workspace{settings: settings.Default(), readAt: time.Now()}
	rows, err := s.table.GetMany(ctx, []cloud.Key{keysRow, settingsRow.Key}, cloud.Strong)
	if err != nil {
		return nil, unavailable(err)
	}
	keys, stored := rows[0], rows[1]
	w.keysVersion = keys.Version
	w.settingsVersion = stored.Version
	if stale != nil && stale.keysVersion == w.keysVersion {
		w.stored = stale.stored
	} else if w.stored, err = s.unwrap(ctx, keys); err != nil {
		return nil, err
	}
	if w.keys, err = seal.NewKeyring(w.stored.Material); err != nil {
		return nil, err
	}
	if stored.Version == cloud.Absent {
		return w, nil // the defaults apply
	}
	return w, openRow(w.keys, stored, &w.settings)
}

// SettingsKey is the key of the settings row. Prefetch it before calling Tx.Controls or Tx.StoredSettings.
var SettingsKey = settingsRow.Key

// Controls returns the workspace's controls from the table, not from the cache, because a pause must apply at once.
func (tx *Tx) Controls() api.Controls {
	if e := tx.load(settingsRow.Key); e.value == nil && e.Version == tx.workspace.settingsVersion {
		return tx.workspace.settings.Controls
	}
	return tx.StoredSettings().Controls
}

// StoredSettings returns the settings from the table. The field Tx.Settings has a cached copy, which costs no read.
func (tx *Tx) StoredSettings() *settings.Workspace {
	e := tx.load(settingsRow.Key)
	if e.value == nil {
		stored := settings.Default()
		tx.decode(e, &stored)
		e.value = &stored
	}
	return e.value.(*settings.Workspace)
}

// EditSettings returns the stored settings for the caller to modify. The commit saves them, and other functions see the
// change within SettingsCacheTTL.
func (tx *Tx) EditSettings() *settings.Workspace {
	stored := tx.StoredSettings()
	settingsRow.Put(tx, stored)
	tx.AfterCommit(func(context.Context) { tx.store.InvalidateCache() })
	return stored
}

// Configure changes the settings in a transaction of its own.
func (s *Store) Configure(ctx context.Context, change func(*settings.Workspace) error) error {
	return s.Do(ctx, func(tx *Tx) error { return change(tx.EditSettings()) })
}

// PastRetention reports whether a record that last changed at the given time is older than the retention period.
func (tx *Tx) PastRetention(changed time.Time) bool {
	days := tx.StoredSettings().RetentionDays
	return days > 0 && changed.AddDate(0, 0, days).Before(tx.Now)
}
