package delays

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/errand-relay/errand/shared/cloud"
)

// NewAccountConcurrency is how many Lambda calls a new AWS account may run at once.
const NewAccountConcurrency = 10

// These are DynamoDB's limits on one partition, in units a second, and the sizes of those units.
const (
	partitionWrites, writeUnitBytes = 1000, 1 << 10
	partitionReads, readUnitBytes   = 3000, 4 << 10
	// throttleRetries is about how long the DynamoDB adapter retries a throttled call.
	throttleRetries = time.Second
)

// tableLimits holds the state of DynamoDB's rules that the embedded table lacks: a transaction holds every row that it
// names, even one that it only checks, and a partition has a limited throughput.
type tableLimits struct {
	mu   sync.Mutex
	held map[cloud.Key]bool
	// paidUntil is, for each partition's reads and writes, when the units that it has used so far will have been earned.
	paidUntil map[capacity]time.Time
	throttled map[string]bool
}

// capacity identifies a partition's allowance of reads or of writes.
type capacity struct {
	partition string
	perSecond int
}

func newTableLimits() *tableLimits {
	return &tableLimits{held: map[cloud.Key]bool{}, paidUntil: map[capacity]time.Time{}, throttled: map[string]bool{}}
}

// Throttled returns the partitions that have at some time been used faster than DynamoDB allows.
func (m *Model) Throttled() []string {
	m.limits.mu.Lock()
	defer m.limits.mu.Unlock()
	return slices.Sorted(maps.Keys(m.limits.throttled))
}

// hold takes all of a commit's rows, or none if another commit holds one of them.
func (l *tableLimits) hold(writes []cloud.Write) (taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(writes, func(w cloud.Write) bool { return l.held[w.Key] }) {
		return false
	}
	for _, w := range writes {
		l.held[w.Key] = true
	}
	return true
}

func (l *tableLimits) release(writes []cloud.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range writes {
		delete(l.held, w.Key)
	}
}

// use takes units from a partition, which can save up one second's worth. If there are too few it waits for them, as
// the adapter's retries would, or returns ErrThrottled if those would have run out.
func (l *tableLimits) use(c capacity, units float64) error {
	l.mu.Lock()
	from := time.Now().Add(-time.Second)
	if l.paidUntil[c].After(from) {
		from = l.paidUntil[c]
	}
	paid := from.Add(time.Duration(units*float64(time.Second)) / time.Duration(c.perSecond))
	wait := time.Until(paid)
	if wait > 0 {
		l.throttled[c.partition] = true
	}
	if wait > throttleRetries {
		l.mu.Unlock()
		return cloud.ErrThrottled
	}
	l.paidUntil[c] = paid
	l.mu.Unlock()
	time.Sleep(wait)
	return nil
}

// write uses a commit's units. Each item of a transaction costs double. A check or a delete is counted as one unit,
// although DynamoDB charges by the size of the stored row.
func (l *tableLimits) write(writes []cloud.Write) error {
	for _, w := range writes {
		units := unitsOf(len(w.Data), writeUnitBytes) * min(len(writes), 2)
		if err := l.use(capacity{w.Partition, partitionWrites}, float64(units)); err != nil {
			return err
		}
	}
	return nil
}

// read uses the units of reading some rows of one partition in one call. An eventually consistent read takes half.
func (l *tableLimits) read(partition string, c cloud.Consistency, rows ...cloud.Row) error {
	bytes := 0
	for _, row := range rows {
		bytes += len(row.Data)
	}
	units := float64(unitsOf(bytes, readUnitBytes))
	if c == cloud.Eventual {
		units /= 2
	}
	return l.use(capacity{partition, partitionReads}, units)
}

func unitsOf(bytes, unitBytes int) int { return max(1, (bytes+unitBytes-1)/unitBytes) }
