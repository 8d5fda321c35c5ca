package main

import (
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func (b *bench) natsServer() *server.Server {
	broker := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: b.dir, NoSigs: true}))
	broker.Start()
	b.cleanup(broker.Shutdown)
	expect(broker.ReadyForConnections(time.Minute), "the NATS server did not start")
	return broker
}

// measureQueue has daemons share queues on a NATS server in this process.
func measureQueue(b *bench) {
	broker := b.natsServer()
	conn := must(nats.Connect(broker.ClientURL()))
	b.cleanup(conn.Close)
	streams, signal := must(jetstream.New(conn)), b.fifo()
	publish := func(queue string) { must(streams.Publish(b.ctx, "harness.queue."+queue, []byte("work"))) }
	worker := func(queue, script string) *instance {
		h := b.instance(fmt.Sprintf("[queue.%s]\nurl = %q\n", queue, broker.ClientURL()) + job("worker", "queue."+queue, script)).start()
		b.await("the queue", func() bool { return h.shows("connected", "triggers") })
		return h
	}

	h := worker("quick", "echo >"+signal.path)
	b.record("publish to running process, p50", repeat(50, h.reaching("worker", signal, func() { publish("quick") })).median(), atMost(30, "ms"))

	const messages = 30
	rate := func(queue string, daemons int) figure {
		for range daemons {
			worker(queue, "sleep 0.2; echo >"+signal.path)
		}
		taken := timed(func() {
			for range messages {
				publish(queue)
			}
			for range messages {
				signal.receive()
			}
		})()
		return figure{messages / taken.Seconds(), "a second"}
	}
	b.compare("jobs of 0.2 s on three daemons", rate("shared", 3), "one daemon", rate("alone", 1), atLeastTimes(2.7))
}
