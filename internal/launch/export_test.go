package launch

import "time"

// Patience is how long a launcher of these tests looks for a daemon.
const Patience = 3 * time.Second

// ImpatientMain is Main, but gives up on a daemon soon.
func ImpatientMain(args []string) int {
	return helper{launchPatience: Patience, exitPatience: time.Second}.main(args)
}

// GrantFromTheFuture is the grant of a daemon that is newer than the launcher.
func (r *Request) GrantFromTheFuture() error {
	return r.send(grant{Version: version + 1}, []int{0, 1, 2})
}
