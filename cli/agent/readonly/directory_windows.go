package readonly

import (
	"io"
	"io/fs"
	"os"
)

// directory is an open folder of a walk. Nothing that is renamed or replaced meanwhile can lead out of it.
type directory struct{ root *os.Root }

// openDirectory opens the folder at a path in root.
func openDirectory(root *os.Root, path string) (directory, error) {
	root, err := root.OpenRoot(path)
	return directory{root}, err
}

func (d directory) close() { d.root.Close() }

func (d directory) list() ([]fs.DirEntry, error) { return fs.ReadDir(d.root.FS(), ".") }

func (d directory) openFolder(name string) (directory, error) { return openDirectory(d.root, name) }

func (d directory) openFile(name string) (io.ReadCloser, error) { return d.root.Open(name) }
