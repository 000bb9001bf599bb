package golang

var Walk = walkGoroutine
