package proc

import "golang.org/x/sys/unix"

// Read returns a file that the kernel makes up, as under /proc or in a cgroup, or "" if there is none.
func Read(path string) string { return ReadAt(unix.AT_FDCWD, path) }

// ReadAt is Read from an open directory. It makes three system calls, where os.ReadFile makes seven or more.
func ReadAt(dir int, path string) string {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var text []byte
	for {
		var chunk [1024]byte // well under a page, so that only the file's end gives less
		n, _ := unix.Read(fd, chunk[:])
		if text = append(text, chunk[:max(n, 0)]...); n < len(chunk) {
			return string(text)
		}
	}
}
