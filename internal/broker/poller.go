package broker

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"harness/internal/rawio"
)

// poller waits for the output of every quiet lane on one goroutine. It has an epoll set of its own,
// because Go's would cost a goroutine for each lane, and wake a second thread for each read of a busy one.
type poller struct {
	mu    sync.Mutex
	file  *os.File // nil until the first lane
	fd    int
	lanes map[int32]*lane // by descriptor
}

// Edge-triggered, because a hang-up is only a pause: a guest may open its terminal again.
const (
	listening = unix.EPOLLIN | unix.EPOLLET
	muted     = unix.EPOLLET
)

func (p *poller) add(l *lane) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file == nil {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return os.NewSyscallError("epoll_create1", err)
		}
		_ = unix.SetNonblock(fd, true) // it only tells Go to poll it
		p.file, p.fd, p.lanes = os.NewFile(uintptr(fd), "epoll"), fd, map[int32]*lane{}
		go p.run(p.file)
	}
	p.lanes[int32(l.source.fd)] = l
	return os.NewSyscallError("epoll_ctl", p.control(unix.EPOLL_CTL_ADD, l, listening))
}

// set makes a lane listening or muted. Output that is waiting when it listens again is reported.
func (p *poller) set(l *lane, events uint32) {
	_ = p.control(unix.EPOLL_CTL_MOD, l, events) // cannot fail once it is added
}

// remove must come before the source is closed, since the fd store's copy would keep it in the set.
func (p *poller) remove(l *lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fd := int32(l.source.fd); p.lanes[fd] == l {
		delete(p.lanes, fd)
		_ = p.control(unix.EPOLL_CTL_DEL, l, 0) // fails only if adding did
	}
}

func (p *poller) control(op int, l *lane, events uint32) error {
	return unix.EpollCtl(p.fd, op, l.source.fd, &unix.EpollEvent{Events: events, Fd: int32(l.source.fd)})
}

func (p *poller) run(file *os.File) {
	raw, _ := file.SyscallConn() // fails only for a nil file
	var events [64]unix.EpollEvent
	_ = raw.Read(func(fd uintptr) (done bool) { // until close
		for n := len(events); n == len(events); {
			n = rawio.Events(int(fd), events[:])
			for _, event := range events[:n] {
				p.mu.Lock()
				l := p.lanes[event.Fd]
				p.mu.Unlock()
				if l != nil && event.Events&unix.EPOLLIN != 0 {
					l.notice()
				}
			}
		}
		return false
	})
}

// close comes after the last lane has gone.
func (p *poller) close() {
	p.mu.Lock()
	file := p.file
	p.mu.Unlock()
	_ = file.Close() // it may be nil
}
