package workcopy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/errand-relay/errand/cli/home"
	"github.com/errand-relay/errand/shared/text"
)

// DefaultLimit is how much disk all of a home's copies may take together. One copy may take half of it.
const DefaultLimit = 20 << 30

// Pool holds the copies of one home. Only that home's worker may open them.
type Pool struct {
	Dir   string
	Limit int64 // Zero means DefaultLimit.

	prefetching sync.Mutex
	mu          sync.Mutex
	held        map[string]*heldSlot // By the slot's name.
}

// heldSlot is a slot that is in use.
type heldSlot struct {
	reserved int64         // How many bytes of the limit it may take.
	released chan struct{} // Nil while a run has it. Otherwise it is closed when the slot is free.
}

// slotPath returns the path of an asker's nth slot for a folder. Askers never share a slot, because not everything
// that a run leaves can be removed: agents keep notes by the folder's path, and on Windows a run can forge a stamp.
func (p *Pool) slotPath(original, asker string, n int) (string, error) {
	if err := os.MkdirAll(p.Dir, 0o700); err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(p.Dir)
	hash := sha256.Sum256([]byte(original + "\x00" + asker))
	return filepath.Join(dir, fmt.Sprintf("%x-%d", hash[:6], n)), err
}

// take reserves the first slot of an asker's that no run is using. If that slot is being prefetched or closed, it
// waits, which is quicker than making another copy.
func (p *Pool) take(ctx context.Context, original, asker string) (string, error) {
	for n := 1; ; {
		slot, err := p.slotPath(original, asker, n)
		if err != nil {
			return "", err
		}
		taken, released := p.tryTake(slot, false)
		if taken {
			return slot, nil
		}
		if released == nil {
			n++
			continue
		}
		select {
		case <-released:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// takeBriefly reserves an asker's first slot for a prefetch.
func (p *Pool) takeBriefly(original, asker string) (string, error) {
	slot, err := p.slotPath(original, asker, 1)
	if err != nil {
		return "", err
	}
	if taken, _ := p.tryTake(slot, true); !taken {
		return "", errors.New("the copy is in use")
	}
	return slot, nil
}

// tryTake reserves a slot if it is free. If it is not but soon will be, released is closed at that moment.
func (p *Pool) tryTake(slot string, briefly bool) (taken bool, released <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[filepath.Base(slot)]; held != nil {
		return false, held.released
	}
	held := &heldSlot{}
	if briefly {
		held.released = make(chan struct{})
	}
	if p.held == nil {
		p.held = map[string]*heldSlot{}
	}
	p.held[filepath.Base(slot)] = held
	return true, nil
}

// announceRelease tells later callers of take that a slot is worth waiting for.
func (p *Pool) announceRelease(slot string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[filepath.Base(slot)]; held != nil && held.released == nil {
		held.released = make(chan struct{})
	}
}

func (p *Pool) limit() int64 {
	if p.Limit == 0 {
		return DefaultLimit
	}
	return p.Limit
}

// reserve sets room aside for a slot that now takes had bytes. It calls choose with the most that the slot may take,
// and choose returns how much it will. Idle copies are removed to make that room.
func (p *Pool) reserve(slot string, had int64, choose func(room int64) int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	room := p.limit()
	for _, held := range p.held {
		if held.released == nil { // A prefetch must not cost a run its dependencies.
			room -= held.reserved
		}
	}
	// A copy never takes more than half of what is left of the disk, so that the owner can go on working.
	p.held[filepath.Base(slot)].reserved = choose(min(room, p.limit()/2, had+freeSpace(slot)/2))
	p.trim()
}

func (p *Pool) release(slot string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[filepath.Base(slot)]; held != nil && held.released != nil {
		close(held.released)
	}
	delete(p.held, filepath.Base(slot))
	p.trim()
}

// trim removes the idle copies that were used longest ago, until all fit in the limit. The caller holds p.mu.
func (p *Pool) trim() {
	room := p.limit()
	for _, held := range p.held {
		room -= held.reserved
	}
	copies, _ := List(p.Dir)
	for _, idle := range copies {
		if _, busy := p.held[filepath.Base(idle.Dir)]; busy {
			continue
		}
		if idle.Bytes > room || idle.Original == "" {
			_ = RemoveAll(idle.Dir)
		} else {
			room -= idle.Bytes
		}
	}
}

// Listed describes a copy on disk.
type Listed struct {
	Dir      string
	Original string // Empty if the copy was never finished.
	Bytes    int64
	Used     time.Time
}

// List returns the copies in a pool's folder, the most recently used first.
func List(dir string) ([]Listed, error) {
	slots, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var copies []Listed
	for _, slot := range slots {
		if !slotName().MatchString(slot.Name()) {
			continue
		}
		var state slotState
		path := filepath.Join(dir, slot.Name())
		_ = home.ReadRecord(filepath.Join(path, stateFile), stateVersion, &state)
		copies = append(copies, Listed{Dir: path, Original: state.Original, Bytes: state.Bytes, Used: state.Used})
	}
	slices.SortFunc(copies, func(a, b Listed) int { return b.Used.Compare(a.Used) })
	return copies, err
}

var slotName = text.Pattern(`^[0-9a-f]{12}-[0-9]+$`)

// RemoveCopies deletes every copy in a pool's folder, and then the folder unless it holds something else. No worker
// may be using them.
func RemoveCopies(dir string) error {
	copies, err := List(dir)
	for _, listed := range copies {
		err = errors.Join(err, RemoveAll(listed.Dir))
	}
	_ = os.Remove(dir)
	return err
}
