// Command goshop is a service with three dependencies, each behind its usual client. It is
// a module of its own, which keeps those out of the product's.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

type shop struct {
	orders *pgxpool.Pool
	visits *redis.Client
	prices *http.Client
}

func main() {
	patience, err := time.ParseDuration(os.Args[1])
	orders, failed := pgxpool.New(context.Background(), os.Getenv("POSTGRES"))
	if err := errors.Join(err, failed); err != nil {
		log.Fatal(err)
	}
	s := &shop{orders, redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS"), DB: 1}), &http.Client{Timeout: patience}}
	log.Fatal((&http.Server{Addr: os.Getenv("ADDR"), Handler: s, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	line, err := s.order(r)
	if err != nil {
		log.Print(err)
		line = "failed"
		w.WriteHeader(http.StatusGatewayTimeout)
	}
	fmt.Println(r.URL.Path, line)
	fmt.Fprint(w, r.URL.Path, " ", line)
}

func (s *shop) order(r *http.Request) (string, error) {
	var order string
	err := s.orders.QueryRow(r.Context(), "SELECT md5(random()::text || $1)", r.URL.Path).Scan(&order)
	visits, failed := s.visits.Incr(r.Context(), "visits").Result()
	if err := errors.Join(err, failed); err != nil {
		return "", err
	}
	response, err := s.prices.Get(os.Getenv("PRICES") + r.URL.RequestURI())
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	price, err := io.ReadAll(response.Body)
	return fmt.Sprint(order, " ", visits, " ", string(price)), err
}
