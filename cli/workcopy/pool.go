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

// slotUse says why a slot is held.
type slotUse int

const (
	forRun slotUse = iota
	forPrefetch
	forClosing
)

// heldSlot is a slot that is in use.
type heldSlot struct {
	use      slotUse
	reserved int64         // How many bytes of the limit it may take.
	released chan struct{} // Closed when the slot is free again.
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

// take holds the first slot of an asker's that no run is using. If that slot is being prefetched or closed, a run
// waits for it, which is quicker than making another copy. A prefetch takes the first slot, or none.
func (p *Pool) take(ctx context.Context, original, asker string, use slotUse) (string, error) {
	for n := 1; ; {
		slot, err := p.slotPath(original, asker, n)
		if err != nil {
			return "", err
		}
		switch holder, taken := p.tryTake(slot, use); {
		case taken:
			return slot, nil
		case use == forPrefetch:
			return "", errors.New("the copy is in use")
		case holder.use == forRun:
			n++
		default:
			select {
			case <-holder.released:
			case <-ctx.Done():
				return "", context.Cause(ctx)
			}
		}
	}
}

// tryTake holds a slot if it is free, and otherwise says who has it.
func (p *Pool) tryTake(slot string, use slotUse) (holder heldSlot, taken bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[filepath.Base(slot)]; held != nil {
		return *held, false
	}
	if p.held == nil {
		p.held = map[string]*heldSlot{}
	}
	p.held[filepath.Base(slot)] = &heldSlot{use: use, released: make(chan struct{})}
	return heldSlot{}, true
}

// markClosing tells later callers of take that a slot is worth waiting for.
func (p *Pool) markClosing(slot string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[filepath.Base(slot)]; held != nil {
		held.use = forClosing
	}
}

func (p *Pool) limit() int64 {
	if p.Limit == 0 {
		return DefaultLimit
	}
	return p.Limit
}

// unreserved returns how much of the limit the slots in use have left. The caller holds p.mu.
func (p *Pool) unreserved() int64 {
	room := p.limit()
	for _, held := range p.held {
		room -= held.reserved
	}
	return room
}

// reserve sets room aside for a slot that now takes had bytes. It calls choose with the most that the slot may take,
// and choose returns how much it will. Idle copies are removed to make that room.
//
// A prefetch is for a request that may be declined, so it must cost no run anything. It gets only the room that no
// other copy takes, and reserves none.
func (p *Pool) reserve(slot string, had int64, choose func(room int64) int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	room := p.unreserved()
	held := p.held[filepath.Base(slot)]
	if held.use == forPrefetch {
		copies, _ := List(p.Dir)
		for _, other := range copies {
			if p.held[filepath.Base(other.Dir)] == nil {
				room -= other.Bytes
			}
		}
		choose(min(room, p.limit()/2))
		return
	}
	// A copy never takes more than half of what is left of the disk, so that the owner can go on working.
	held.reserved = choose(min(room, p.limit()/2, had+freeSpace(slot)/2))
	p.trim()
}

func (p *Pool) release(slot string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.held[filepath.Base(slot)]; held != nil {
		close(held.released)
	}
	delete(p.held, filepath.Base(slot))
	p.trim()
}

// trim removes the idle copies that were used longest ago, until all fit in the limit. The caller holds p.mu.
func (p *Pool) trim() {
	room := p.unreserved()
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
	Used     time.Time // Zero if it was only prefetched.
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
