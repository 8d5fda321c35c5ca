package broker

import "sync"

// queue hands items to a consumer in order. It never blocks, and has a goroutine only while it has items.
type queue[T any] struct {
	mu      sync.Mutex
	items   []T
	drained chan struct{} // non-nil while the consumer runs
}

// put drops the oldest item when limit are waiting.
func (q *queue[T]) put(item T, limit int, consume func(T)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) >= limit {
		q.items = q.items[1:]
	}
	q.items = append(q.items, item)
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain(consume)
	}
}

func (q *queue[T]) drain(consume func(T)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.items) > 0 {
		item := q.items[0]
		q.items = q.items[1:]
		q.mu.Unlock()
		consume(item)
		q.mu.Lock()
	}
	close(q.drained)
	q.items, q.drained = nil, nil
}

// state returns how many items wait, and a channel that closes once all are consumed: nil if they are.
func (q *queue[T]) state() (int, <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items), q.drained
}
