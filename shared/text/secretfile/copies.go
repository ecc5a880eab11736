package secretfile

import (
	"path"
	"strings"
)

// copyWords are what editors, file managers and tools add to the name of a copy. Numbers and dates count too.
var copyWords = set("", "copy", "bak", "bk", "bkp", "backup", "old", "orig", "original", "prev", "previous", "save",
	"saved", "tmp", "temp", "swp", "swo", "swn", "rej", "kopie", "copie", "copia")

// original returns the name of the file that a file is a copy of, or else the name itself. The name is in lower case.
func original(name string) string {
	name = strings.TrimPrefix(strings.Trim(name, "#"), "copy of ")
	name = withoutCopyMarks(name)
	extension := path.Ext(name) // The marks can also come before it, as in "credentials (1).json".
	stem := strings.TrimSuffix(name, extension)
	if unmarked := withoutCopyMarks(stem); unmarked != stem {
		return unmarked + extension
	}
	return name
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// withoutCopyMarks removes endings such as "~", " copy 2", " (1)" and ".1712345678.backup".
func withoutCopyMarks(name string) string {
	for {
		cut := strings.LastIndexAny(name, " ._-~")
		if strings.HasSuffix(name, ")") {
			cut = strings.LastIndexByte(name, '(')
		} else if !copyWords[strings.TrimRightFunc(name[cut+1:], isDigit)] {
			return name
		}
		if cut <= 0 {
			return name
		}
		name = name[:cut]
	}
}
