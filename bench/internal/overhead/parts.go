package overhead

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spillway-gateway/spillway/bench/internal/figure"
)

// A Part is one workload, and the goal that it is held to.
type Part struct {
	Name, About string
	measure     func(context.Context, *Rig) (figure.Result, error)
}

// A route is what a client speaks, and what the provider of its model does.
type route struct{ client, upstream protocol }

func (t route) String() string {
	if t.client == t.upstream {
		return string(t.client)
	}
	return fmt.Sprintf("%s-to-%s", t.client, t.upstream)
}

func (t route) turn() request { return turn(t.client, t.upstream, 1) }

// floor is the turn that a bare proxy, which cannot translate, is sent in its place.
func (t route) floor() request { return turn(t.client, t.client, 1) }

// noGoal is the goal of a part that is only reported.
const noGoal = 0

// Parts returns every part. Memory comes first, since a peer is not restarted.
func Parts() []Part {
	onChat, onMessages, translated := route{chat, chat}, route{messages, messages}, route{messages, chat}
	parts := []Part{
		streamsPart("memory", "delivered live", onMessages.floor(), onMessages.turn().live(), 1.5),
		streamsPart("memory-translated", "translated and delivered live", translated.floor(), translated.turn().live(), 1.5),
		streamsPart("memory-held", "kept for another attempt", onMessages.floor(), onMessages.turn(), noGoal),
		cpuPart("small", "1 KB, not streamed", setup{}, manner{whole: true}, question(chat), question(chat), 1.5),
	}
	for _, upstream := range []protocol{messages, chat, responses, gemini} {
		for _, client := range []protocol{messages, chat, responses} {
			t, goal := route{client, upstream}, 6.0
			if client == upstream {
				goal = 2.5
			}
			parts = append(parts, cpuPart(t.String(), "a 200 KB turn, unpaced", setup{}, manner{}, t.floor(), t.turn(), goal))
		}
	}
	const about = "a 200 KB turn, 10 ms between events"
	const overTLS = ", over TLS on both sides"
	paced := manner{gap: 10 * time.Millisecond}
	return append(parts,
		cpuPart("paced-messages", about, setup{}, paced, onMessages.turn(), onMessages.turn(), 0.8),
		cpuPart("paced-chat", about, setup{}, paced, onChat.turn(), onChat.turn(), 0.8),
		cpuPart("paced-"+translated.String(), about, setup{}, paced, translated.floor(), translated.turn(), 1.1),
		cpuPart("paced-ungathered", about+", with stream.flush_every at 0s", setup{flushEvery: "0s"}, paced, onMessages.turn(), onMessages.turn(), noGoal),
		cpuPart("tls-small", "1 KB"+overTLS, setup{secure: true}, manner{whole: true}, question(chat), question(chat), 1.5),
		cpuPart("tls-messages", "a 200 KB turn, unpaced"+overTLS, setup{secure: true}, manner{}, onMessages.turn(), onMessages.turn(), 2.5),
		cpuPart("tls-paced-messages", about+overTLS, setup{secure: true}, paced, onMessages.turn(), onMessages.turn(), 0.8),
		Part{"failover", "the time of a request whose first key gets a 429, beside a plain one", failover},
		scalePart("nodes", "three nodes beside one", setup{name: "three nodes", nodes: 3}),
		scalePart("catalog", "1,000 keys and 10,000 clients beside four keys and one client", setup{name: "large catalog", keys: 1000, clients: 10000}),
		Part{"large", "a 2 MB turn beside one of 200 KB", large},
		Part{"many", "5,000 streams open at once", many},
		Part{"dropped", "what is left after 10,000 streams are dropped halfway", dropped},
		Part{"overload", "64 clients with turns of up to 20 MB, on a node with 512 MiB", overload},
	)
}

// field starts the bare proxy and Spillway, and lines them up with the peers.
func (r *Rig) field(ctx context.Context, s setup, floor, req request) ([]entry, error) {
	upstream, peers := r.upstream.plain.URL, r.Peers
	if s.flushEvery != "" {
		peers = nil // Another part has measured them.
	}
	if s.secure {
		upstream, peers = r.upstream.secure.URL, nil // They know only the plain address.
	}
	bare, err := r.startBare(ctx, upstream)
	if err != nil {
		return nil, err
	}
	spillway, err := r.startSpillway(ctx, s)
	entries := []entry{{Gateway: bare, request: floor}, {Gateway: spillway, request: req}}
	for _, peer := range peers {
		entries = append(entries, entry{Gateway: peer, request: req, peer: true})
	}
	return entries, err
}

// judged holds the multiple of the second row to a goal.
func judged(what string, goal float64, rows []figure.Row, err error) (figure.Result, error) {
	if err != nil {
		return figure.Result{}, err
	}
	multiple := figure.Time(what, rows[1].Multiple, "times")
	if goal != noGoal {
		multiple = multiple.AtMost(goal)
	}
	return figure.Result{Rows: rows, Figures: []figure.Figure{multiple}}, nil
}

func cpuPart(name, about string, s setup, m manner, floor, req request, goal float64) Part {
	return Part{name, about, func(ctx context.Context, r *Rig) (figure.Result, error) {
		entries, err := r.field(ctx, s, floor, req)
		if err != nil {
			return figure.Result{}, err
		}
		m := m
		m.gap = r.scaled(m.gap)
		rows, err := r.compare(ctx, m, entries...)
		return judged("CPU beside the bare proxy", goal, rows, err)
	}}
}

func streamsPart(name, about string, floor, req request, goal float64) Part {
	const count = 500
	return Part{name, fmt.Sprintf("%d open streams, each of a 200 KB turn, %s", count, about), func(ctx context.Context, r *Rig) (figure.Result, error) {
		entries, err := r.field(ctx, setup{}, floor, req)
		if err != nil {
			return figure.Result{}, err
		}
		if name != "memory" { // A peer still has the memory that that part made it take.
			entries = slices.DeleteFunc(entries, func(e entry) bool { return e.peer })
		}
		rows, err := r.compareStreams(ctx, r.scaledCount(count), entries...)
		return judged("memory beside the bare proxy", goal, rows, err)
	}}
}

// scalePart uses the small request, in which a cost of scale has nothing to hide behind.
func scalePart(name, about string, s setup) Part {
	return Part{name, about, func(ctx context.Context, r *Rig) (figure.Result, error) {
		var entries []entry
		for _, s := range []setup{{}, s} {
			g, err := r.startSpillway(ctx, s)
			if err != nil {
				return figure.Result{}, err
			}
			entries = append(entries, entry{Gateway: g, request: question(chat)})
		}
		rows, err := r.compareOverAMinute(ctx, entries...)
		return judged("CPU", 1.25, rows, err)
	}}
}

func large(ctx context.Context, r *Rig) (figure.Result, error) {
	usual, err := r.startSpillway(ctx, setup{name: "200 KB"})
	if err != nil {
		return figure.Result{}, err
	}
	tenfold, err := r.startSpillway(ctx, setup{name: "2 MB"})
	if err != nil {
		return figure.Result{}, err
	}
	rows, err := r.compare(ctx, manner{}, entry{Gateway: usual, request: turn(chat, chat, 1)}, entry{Gateway: tenfold, request: turn(chat, chat, 10)})
	return judged("CPU", 11, rows, err)
}

// failover has a key to spare for each 429, as a throttled key is not called again.
func failover(ctx context.Context, r *Rig) (figure.Result, error) {
	count := r.scaledCount(300)
	g, err := r.startSpillway(ctx, setup{keys: 2 * count})
	if err != nil {
		return figure.Result{}, err
	}
	var (
		calls atomic.Int64
		times [2][]time.Duration
		b     bytes.Buffer
	)
	for range count {
		for i, m := range []*manner{{whole: true}, {whole: true, throttled: &calls}} {
			r.upstream.manner.Store(m)
			took, err := r.ask(ctx, g, question(chat), &b)
			if err != nil {
				return figure.Result{}, err
			}
			times[i] = append(times[i], took)
		}
	}
	if made := int(calls.Load()); made != 2*count {
		return figure.Result{}, fmt.Errorf("%d requests that should each have failed over once made %d calls", count, made)
	}
	plain, failedOver := figure.Milliseconds(figure.Percentile(times[0], 50)), figure.Milliseconds(figure.Percentile(times[1], 50))
	return figure.Result{Figures: []figure.Figure{
		figure.Time("median, plain", plain, "ms"),
		figure.Time("median, failed over", failedOver, "ms"),
		figure.Time("one beside the other", failedOver/plain, "times").AtMost(2.5),
	}}, nil
}

func many(ctx context.Context, r *Rig) (figure.Result, error) {
	g, err := r.startSpillway(ctx, setup{})
	if err != nil {
		return figure.Result{}, err
	}
	count := r.scaledCount(5000)
	row, err := r.holdStreams(ctx, entry{Gateway: g, request: turn(messages, messages, 1).live()}, count)
	if err != nil {
		return figure.Result{}, fmt.Errorf("%w; each stream takes two descriptors, so `ulimit -Hn` must be over %d", err, 2*count)
	}
	return figure.Result{Rows: []figure.Row{row}, Figures: []figure.Figure{figure.Count("streams open at once, and then whole", count)}}, nil
}

func dropped(ctx context.Context, r *Rig) (figure.Result, error) {
	g, err := r.startSpillway(ctx, setup{})
	if err != nil {
		return figure.Result{}, err
	}
	figures, err := r.dropStreams(ctx, entry{Gateway: g, request: turn(messages, chat, 1)}, r.scaledCount(10000))
	return figure.Result{Figures: figures}, err
}
