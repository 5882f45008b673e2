package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/swarmkit/swarmkit/bench/workload"
)

const (
	senders    = 8
	perRequest = 1000
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * senders, DisableCompression: true}, Timeout: 5 * time.Minute}

// fetch makes a request that must be answered with 200. Overload is the only error worth a retry.
func fetch(client *http.Client, method, url, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusServiceUnavailable, response.StatusCode == http.StatusTooManyRequests:
		return nil, errOverloaded
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s: %s: %.200s", url, response.Status, answer)
	}
	return answer, err
}

func get(url string) ([]byte, error) { return fetch(client, http.MethodGet, url, "", nil) }

var errOverloaded = errors.New("overloaded")

// A door takes one request.
type door func(request []byte) error

func httpDoor(url string, form workload.Form) door {
	contentType := "application/x-protobuf"
	if form == workload.JSON {
		contentType = "application/x-ndjson"
	}
	return func(request []byte) error {
		_, err := fetch(client, http.MethodPost, url, contentType, request)
		return err
	}
}

// asBytes lets gRPC send a request that is encoded already.
type asBytes struct{}

func (asBytes) Name() string                  { return "proto" }
func (asBytes) Marshal(v any) ([]byte, error) { return v.([]byte), nil }
func (asBytes) Unmarshal([]byte, any) error   { return nil }

func grpcDoor(address string, form workload.Form) door {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	method := "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	if form == workload.Logs {
		method = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
	}
	return func(request []byte) error {
		err := conn.Invoke(context.Background(), method, request, nil, grpc.ForceCodec(asBytes{}))
		if status.Code(err) == codes.Unavailable {
			return errOverloaded
		}
		return err
	}
}

// send sends the requests from several senders, and returns once all are acknowledged.
func send(through door, requests [][]byte) error {
	var next atomic.Int64
	var group errgroup.Group
	for range senders {
		group.Go(func() error {
			for i := next.Add(1); int(i) <= len(requests); i = next.Add(1) {
				_, err := backoff.Retry(context.Background(), func() (struct{}, error) {
					if err := through(requests[i-1]); !errors.Is(err, errOverloaded) {
						return struct{}{}, backoff.Permanent(err)
					}
					return struct{}{}, errOverloaded
				}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
