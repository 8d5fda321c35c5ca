package reconcile

// maxLaunching bounds the members that are between asking the manager for a unit and hearing from its launcher.
// The manager answers calls before it runs jobs. With thousands of starts pending, our looks at the overdue ones
// would leave it no time to start any.
const maxLaunching = 32

// turn is a member's place among those that want a unit brought up.
type turn int

const (
	noTurn turn = iota
	turnAwaited
	turnHeld
)

// pace hands out turns in the order in which they were asked for.
type pace struct {
	held    int
	waiting []*member
}

// mayTake reports whether a member can take a step now. If not, its worker is started again when it can.
func (f *Fleet) mayTake(m *member, next step) bool {
	switch {
	case next == stepVet, next == stepTimer:
		return true
	case next != stepDefine && next != stepStart:
		f.endTurn(m) // the other steps can be slow
		return true
	case m.turn == noTurn && f.pace.held < maxLaunching:
		m.turn = turnHeld
		f.pace.held++
	case m.turn == noTurn:
		m.turn = turnAwaited
		f.pace.waiting = append(f.pace.waiting, m)
	}
	return m.turn == turnHeld
}

// expectsLauncher reports whether a step is certain to come within launchPatience.
func (m *member) expectsLauncher() bool {
	return !m.gone && (!m.Main.lookAt.IsZero() || m.Hook != nil && !m.Hook.lookAt.IsZero())
}

func (f *Fleet) endTurn(m *member) {
	if m.turn != turnHeld {
		return
	}
	m.turn = noTurn
	for len(f.pace.waiting) > 0 {
		next := f.pace.waiting[0]
		f.pace.waiting[0], f.pace.waiting = nil, f.pace.waiting[1:]
		if next.working { // at another step, after which it asks again
			next.turn = noTurn
			continue
		}
		next.turn, next.working = turnHeld, true
		go f.work(next)
		return
	}
	f.pace.held--
}
