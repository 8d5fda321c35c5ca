package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"harness/internal/paths"
)

const retryPause = 100 * time.Millisecond

// helper is one run of `harness launch`.
type helper struct {
	layout     paths.Layout // only Runtime is known
	id         string
	invocation string

	launchPatience time.Duration // for a daemon to take up a launcher
	exitPatience   time.Duration // for a daemon to take up news of an exit
}

// Main runs `harness launch ID [exited|due]`; args are the words after "launch".
// It finds its instance from the path that it was started by, as a unit's environment is the manager's.
func Main(args []string) int {
	return helper{launchPatience: time.Minute, exitPatience: time.Second}.main(args)
}

func (h helper) main(args []string) int {
	if len(args) > 0 && isID(args[0]) && filepath.IsAbs(os.Args[0]) {
		h.layout.Runtime = filepath.Dir(filepath.Dir(os.Args[0]))
		h.id, h.invocation = args[0], os.Getenv("INVOCATION_ID")
		switch {
		case len(args) == 2 && verb(args[1]) == verbDue:
			return h.due()
		case len(args) == 2 && verb(args[1]) == verbExited && isID(h.invocation):
			return h.exited()
		case len(args) == 1 && isID(h.invocation):
			return h.launch()
		}
	}
	fmt.Fprintln(os.Stderr, "harness: `launch` is what a harness's unit runs; use `harness start NAME`")
	return 2
}

// call connects to the daemon and says hello. The socket may be in the fd store with nobody accepting.
func (h helper) call(v verb, deadline time.Time) (conn *net.UnixConn, err error) {
	err = withSocket(h.layout, func(address *net.UnixAddr) error {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(conn.SetDeadline(deadline), json.NewEncoder(conn).Encode(hello{version, v, h.id, h.invocation})); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// due waits for no answer, because a timer does not elapse while its service runs.
func (h helper) due() int {
	conn, err := h.call(verbDue, time.Now().Add(h.exitPatience))
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness: the daemon is not running; it accounts for this window when it starts")
		return 0
	}
	conn.Close()
	return 0
}
