//go:build unix

package readonly

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// directory is an open folder of a walk. It opens its entries by their bare names and follows no link, so nothing
// that is renamed or replaced meanwhile can lead out of it.
//
// An os.Root would be as confined, but it calls lstat for each entry that it lists, and offers each file that it opens
// to the runtime's poller.
type directory struct{ file *os.File }

// openDirectory opens the folder at a path in root.
func openDirectory(root *os.Root, path string) (directory, error) {
	file, err := root.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	return directory{file}, err
}

func (d directory) close() { d.file.Close() }

func (d directory) list() ([]fs.DirEntry, error) { return d.file.ReadDir(-1) }

func (d directory) openFolder(name string) (directory, error) {
	fd, err := d.open(name, unix.O_DIRECTORY)
	if err != nil {
		return directory{}, err
	}
	return directory{os.NewFile(uintptr(fd), name)}, nil
}

// openFile opens a file for reading. If a named pipe or a device has taken its place, nothing waits for it.
func (d directory) openFile(name string) (io.ReadCloser, error) {
	fd, err := d.open(name, unix.O_NONBLOCK)
	return descriptor(fd), err
}

func (d directory) open(name string, flags int) (fd int, err error) {
	return retryInterrupted(func() (int, error) {
		return unix.Openat(int(d.file.Fd()), name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	})
}

// descriptor is an open file. It must be closed exactly once.
type descriptor int

func (fd descriptor) Read(p []byte) (int, error) {
	n, err := retryInterrupted(func() (int, error) { return unix.Read(int(fd), p) })
	if n == 0 && len(p) > 0 && err == nil {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (fd descriptor) Close() error { return unix.Close(int(fd)) }

// retryInterrupted repeats a system call until no signal interrupts it, as can happen on network file systems.
func retryInterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
