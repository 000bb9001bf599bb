package recording

import (
	"errors"
	"hash/crc32"
	"io"
)

// Fingerprint is the Sum of an Installed file. It reads only the two ends, where
// a program keeps its build id and its table of sections.
func Fingerprint(file io.ReaderAt, size int64) (sum uint32, err error) {
	buffer := make([]byte, min(size, 32<<10))
	for _, offset := range []int64{0, size - int64(len(buffer))} {
		n, err := file.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		sum = crc32.Update(sum, castagnoli, buffer[:n])
	}
	return sum, nil
}
