package attach

import (
	"context"
	"slices"
	"time"

	"harness/internal/api"
	"harness/internal/problem"
	"harness/internal/ui"
	"harness/internal/wait"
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
		if !wait.Sleep(s.ctx, lastRetry) {
			return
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
	s.noteHop(s.fleet[(s.position()+step+len(s.fleet))%len(s.fleet)].Name)
	s.connect(nil)
	s.painter.inherited = false
	s.announce("", true, 300*time.Millisecond)
}

func (s *session) noteHop(name string) {
	if s.Name = name; s.Hopped != nil {
		s.Hopped(name)
	}
}

// Verb starts or restarts a harness.
type Verb func(context.Context, api.LifecycleRequest) (api.Transition, error)

func verbOf(op api.Op[api.LifecycleRequest, api.Transition], client *api.Client) Verb {
	return func(ctx context.Context, request api.LifecycleRequest) (api.Transition, error) {
		return op.Call(ctx, client, request)
	}
}

// control uses a verb on the harness on show, and says in the bar if that is refused.
func (s *session) control(name string, verb Verb) {
	if s.ReadOnly {
		s.tell("cannot " + name + " from a read-only session")
		return
	}
	request := api.LifecycleRequest{Name: s.Name}
	go func() {
		if _, err := verb(s.ctx, request); err != nil {
			failure := problem.From(err)
			s.update(func() { s.tell(ui.Join(failure.Message, failure.Hint)) })
		}
	}()
}
