package admit

import (
	"container/list"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// A gRPC server shows a message's size only once it has read and decoded it. So a few calls at a
// time may do that, each keeping its slot until there is room for what it read. The others queue
// unread, held back by flow control, and new ones are refused while the queue is long or slow.
const (
	receiveSlots = 3
	longestQueue = 256
	// streamWindow is how much a queued call can have sent: all of a usual batch, so that a distant
	// sender holds no slot while it travels. gRPC widens it for the message being read.
	streamWindow = 1 << 20
)

type calls struct {
	slots *semaphore.Weighted
	mu    sync.Mutex
	// queue holds the times at which the waiting calls came, oldest first.
	queue list.List
}

// call is one call's way through the gate. Only its own goroutine uses it.
type call struct {
	gate  *Gate
	abort context.CancelFunc
	size  int64
	// stalled is set while the call has a slot.
	stalled *time.Timer
}

type callKey struct{}

// Tap decides on a gRPC call from its headers, without waiting. The server must also have
// [ServerOptions].
func (g *Gate) Tap(ctx context.Context) (context.Context, error) {
	g.calls.mu.Lock()
	defer g.calls.mu.Unlock()
	if oldest := g.calls.queue.Front(); oldest != nil && (g.calls.queue.Len() >= longestQueue || time.Since(oldest.Value.(time.Time)) > patience) {
		return nil, status.Error(codes.Unavailable, ErrOverloaded.Error())
	}
	ctx, abort := context.WithCancel(ctx) //nolint:govet // it ends with the stream
	return context.WithValue(ctx, callKey{}, &call{gate: g, abort: abort}), nil
}

// ServerOptions make the calls that [Gate.Tap] let in take their turn.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.StatsHandler(usher{}), grpc.ChainUnaryInterceptor(intercept),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(4 * smallRequest),
	}
}

func (c *call) takeSlot(ctx context.Context) {
	calls := &c.gate.calls
	if !calls.slots.TryAcquire(1) {
		calls.mu.Lock()
		place := calls.queue.PushBack(time.Now())
		calls.mu.Unlock()
		err := calls.slots.Acquire(ctx, 1)
		calls.mu.Lock()
		calls.queue.Remove(place)
		calls.mu.Unlock()
		if err != nil {
			return // the sender has gone, so the read fails too
		}
	}
	c.stalled = time.AfterFunc(stall, c.abort)
}

func (c *call) leaveSlot() {
	if c.stalled != nil {
		c.stalled.Stop()
		c.stalled = nil
		c.gate.calls.slots.Release(1)
	}
}

func intercept(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		release, err := c.gate.room(ctx, c.size)
		if c.leaveSlot(); err != nil {
			return nil, status.Error(codes.Unavailable, err.Error())
		}
		defer release()
	}
	return handler(ctx, req)
}

// usher is a stats handler, the one hook that runs on a call's goroutine before its message is read.
type usher struct{}

func (usher) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		switch event := event.(type) {
		case *stats.Begin:
			c.takeSlot(ctx)
		case *stats.InPayload:
			c.size = int64(event.Length)
		case *stats.End:
			c.leaveSlot()
		}
	}
}

func (usher) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (usher) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (usher) HandleConn(context.Context, stats.ConnStats)                       {}
