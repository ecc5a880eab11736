package events_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/errand-relay/errand/infra/test/relaytest"
	"github.com/errand-relay/errand/shared/cloud"
	"github.com/errand-relay/errand/shared/store"
)

// startupRecorder records the calls with which a cold function loads its workspace's keys and settings. It holds the
// first call until a second has been made, which checks that they are made in parallel.
type startupRecorder struct {
	cloud.Table
	cloud.Keys
	t *testing.T

	mu          sync.Mutex
	calls       []string
	bothStarted chan struct{}
}

func (p *startupRecorder) record(call string) {
	p.mu.Lock()
	p.calls = append(p.calls, call)
	if len(p.calls) == 2 {
		close(p.bothStarted)
	}
	p.mu.Unlock()
	select {
	case <-p.bothStarted:
	case <-time.After(relaytest.Timeout):
		p.t.Errorf("nothing was asked for beside %s", call)
	}
}

func (p *startupRecorder) Identity(ctx context.Context) (string, error) {
	p.record("identity")
	return p.Table.Identity(ctx)
}

func (p *startupRecorder) Get(ctx context.Context, key cloud.Key) (cloud.Row, error) {
	if store.IsKeysOrSettings(key) {
		p.record(key.Sort)
	}
	return p.Table.Get(ctx, key)
}

func (p *startupRecorder) GetMany(ctx context.Context, keys []cloud.Key, c cloud.Consistency) ([]cloud.Row, error) {
	// Reading only the settings is not start-up work: calls do that so that a pause takes effect at once.
	if slices.ContainsFunc(
		keys,
		func(key cloud.Key) bool { return store.IsKeysOrSettings(key) && key != store.SettingsKey },
	) {
		if !slices.Contains(keys, store.SettingsKey) {
			p.t.Error("the keys were read without the settings")
		}
		p.record("keys and settings")
	}
	return p.Table.GetMany(ctx, keys, c)
}

func (p *startupRecorder) Unwrap(ctx context.Context, wrapped []byte, purpose string) ([]byte, error) {
	p.record("unwrap")
	return p.Keys.Unwrap(ctx, wrapped, purpose)
}

func TestColdFunctionMakesAtMostTwoCallsInSequenceBeforeItsOwnWork(t *testing.T) {
	keyless := []string{"install.json", "stream.json", "websocket.connect.json", "websocket.message.json"}
	samples, _ := filepath.Glob("*.json")
	for _, name := range samples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := &startupRecorder{t: t, bothStarted: make(chan struct{})}
			replay(t, name, relaytest.Wrap(func(function string, ports cloud.Ports) cloud.Ports {
				if strings.HasPrefix(name, function+".") && ports.Table != nil {
					p.Table, p.Keys = ports.Table, ports.Keys
					ports.Table, ports.Keys = p, p
				}
				return ports
			}))
			want := []string{"identity", "keys and settings", "unwrap"}
			if slices.Contains(keyless, name) {
				want = nil
			}
			if !slices.Equal(slices.Sorted(slices.Values(p.calls)), want) {
				t.Errorf("it prepared with %q, want %q", p.calls, want)
			}
		})
	}
}
