// Command gin is the "gin" stack: Gin with otelgin, and pgxpool with otelpgx.
package main

import (
	"errors"
	"log"
	"net/http"

	"github.com/gin-gonic/gin"
	"go.opentelemetry.io/contrib/instrumentation/github.com/gin-gonic/gin/otelgin"

	"github.com/underspan/underspan/testbed/stacks/services/go/shop"
)

func main() {
	if err := shop.Serve(newHandler); err != nil {
		log.Fatal(err)
	}
}

func newHandler() (http.Handler, error) {
	pool, err := openPool(shop.MainSize, shop.MainPatience)
	hasty, failed := openPool(shop.HastySize, shop.HastyPatience)
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(gin.Recovery(), otelgin.Middleware("shop"))
	for path, route := range shop.Routes(pool, hasty) {
		router.GET(path, func(c *gin.Context) {
			status, timing, body := route.Answer(c.Request)
			c.Header("Server-Timing", timing)
			c.String(status, "%s", body)
		})
	}
	return router, nil
}
