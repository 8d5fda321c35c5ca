package attach

import (
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
)

// listingGap keeps a fleet that changes all the time from being listed all the time.
const listingGap = 50 * time.Millisecond

// watchFleet keeps the bar's state and the order of hops up to date.
func (s *session) watchFleet() {
	changed := make(chan struct{}, 1)
	go s.followEvents(changed)
	for range changed {
		fleet, err := api.List.Call(s.ctx, s.client, api.ListRequest{Names: s.Among, Brief: true})
		if err != nil {
			continue // the feed starts again with the daemon, and cues another listing
		}
		s.update(func() {
			s.fleet = fleet
			s.view.setKind(s.harness())
		})
		time.Sleep(listingGap)
	}
}

func (s *session) followEvents(changed chan<- struct{}) {
	defer close(changed)
	request := api.EventsRequest{Kinds: []api.EventKind{
		api.EventStateChanged, api.EventHoldChanged, api.EventUpdated, api.EventRemoved, api.EventConfigReloaded,
	}}
	for {
		// The link reports a lost daemon.
		_ = api.Events.Follow(s.ctx, s.client, request, func(api.Event) error {
			select {
			case changed <- struct{}{}:
			default:
			}
			return nil
		})
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(lastRetry):
		}
	}
}

// position is the index in the fleet of the harness on show, or -1.
func (s *session) position() int {
	return slices.IndexFunc(s.fleet, func(h api.Harness) bool { return h.Name == s.Name })
}

// harness is the one on show. It is zero until the fleet has been listed.
func (s *session) harness() api.Harness {
	if i := s.position(); i >= 0 {
		return s.fleet[i]
	}
	return api.Harness{}
}

func (s *session) hop(step int) {
	if len(s.fleet) < 2 {
		s.tell("no other harness")
		return
	}
	s.keyboard.forGuest = s.keyboard.forGuest[:0]
	s.connect(s.fleet[(s.position()+step+len(s.fleet))%len(s.fleet)].Name, nil)
	if s.Hopped != nil {
		s.Hopped(s.Name)
	}
	s.announce("", true, 300*time.Millisecond)
}

// control starts or restarts the harness on show, and says in the bar if that is refused.
func (s *session) control(op api.Op[api.LifecycleRequest, api.Transition]) {
	if s.ReadOnly {
		s.tell("cannot " + op.Name + " from a read-only session")
		return
	}
	request := api.LifecycleRequest{Name: s.Name}
	go func() {
		if _, err := op.Call(s.ctx, s.client, request); err != nil {
			failure := problem.From(err)
			s.update(func() { s.tell(ui.Join(failure.Message, failure.Hint)) })
		}
	}()
}
