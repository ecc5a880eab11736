package cloud

import (
	"context"
	"errors"
	"time"
)

// The table's limits, which are DynamoDB's.
const (
	MaxRowBytes     = 400 << 10 // keys and attribute names included
	MaxCommitWrites = 100
	MaxCommitBytes  = 4 << 20
)

// EffectPrefix starts the partition of every effect's row. The table's stream reports the insertion of such rows.
const EffectPrefix = "effect#"

// EffectGivenUpLogLine is logged when an effect has failed too often. A deployment's alarm looks for this text.
const EffectGivenUpLogLine = "an effect was given up on"

// ErrConflict means that a commit wrote nothing, because a row did not have the expected version or was part of another
// commit in progress. Read again and retry.
var ErrConflict = errors.New("the commit conflicted with another")

// ErrThrottled means that a commit wrote nothing, because the table was still over its throughput after several
// retries.
var ErrThrottled = errors.New("the table is taking no more writes for now")

// Key addresses a row. Neither part is empty, and neither is encrypted.
type Key struct {
	Partition string
	Sort      string
}

// Version identifies one write of a row. Each put picks a random positive version, so a row that was deleted and put
// again never matches an old one.
type Version int64

// Special values for Write.Expect: the row must not exist, or it may be in any state.
const (
	Absent     Version = 0
	AnyVersion Version = -1
)

// Row is a stored row. A missing row has the Version Absent.
type Row struct {
	Key
	Version Version
	Data    []byte
	// Expires, if set, lets the table delete the row at some later time. Until then it can still be read. It is stored
	// to the second.
	Expires time.Time
}

// Op is what a Write does if its row has the expected version.
type Op int

// The operations of a commit.
const (
	Put Op = iota + 1
	Delete
	Check
)

// Write is one item of a commit.
type Write struct {
	Op Op
	Key
	Expect  Version
	Data    []byte
	Expires time.Time
}

// Consistency says whether a read must see every commit that has finished.
type Consistency int

// The kinds of read.
const (
	Strong Consistency = iota
	// Eventual reads cost half as much on AWS. Each row that they return, or leave out, may be as it was a moment ago.
	Eventual
)

// Range selects rows of one partition, in the byte order of their sort keys.
type Range struct {
	Partition string
	Prefix    string // of the sort key
	After     string // start after this sort key, or before it if Reverse is set
	Reverse   bool
	Limit     int // at most this many rows; zero means as many as fit in a page

	Consistency Consistency
}

// Page is part of a range or a scan. Pages are not a consistent snapshot, and one can be short or even empty although
// Next is set.
type Page struct {
	Rows []Row
	Next string // Range.After, or Scan's cursor, for the following page; empty at the end
}

// Table is a key-value table. Its reads are strongly consistent, unless the caller asks for Eventual. While a commit is
// in progress, a reader may see some of its rows and not yet the others.
type Table interface {
	// Identity returns a value that differs between a table and any copy of it, even a copy with the same name.
	Identity(ctx context.Context) (string, error)
	// Get returns one row. A missing row is not an error.
	Get(ctx context.Context, key Key) (Row, error)
	// GetIsolated is Get at twice the price, but returns ErrConflict while a commit to the row is being applied. Get can
	// return the old row even after other rows of that commit have changed.
	GetIsolated(ctx context.Context, key Key) (Row, error)
	// GetMany returns a row for each key, in order. It takes any number of keys, including repeats. The rows are not a
	// consistent snapshot.
	GetMany(ctx context.Context, keys []Key, c Consistency) ([]Row, error)
	// Range returns the first page of a range.
	Range(ctx context.Context, r Range) (Page, error)
	// Scan returns a page of the whole table, in any order. Only the operator's commands use it.
	Scan(ctx context.Context, cursor string) (Page, error)
	// Commit applies all of the writes or none. Each must be to a different row. After an error other than ErrConflict
	// or ErrThrottled, it is unknown whether they were applied.
	Commit(ctx context.Context, writes []Write) error
}
