// Package underspanv1 is version 1 of the API's messages. The clients are in
// underspanv1connect.
package underspanv1

//go:generate protoc -I ../.. --go_out=../.. --go_opt=paths=source_relative --connect-go_out=../.. --connect-go_opt=paths=source_relative,simple underspan/v1/dashboard.proto underspan/v1/live.proto underspan/v1/replay.proto underspan/v1/underspan.proto
