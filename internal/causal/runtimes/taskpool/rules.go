package taskpool

// maxIdleShare is how much of a span its worker may spend in epoll or on a futex. A task that
// is never suspended does so only for a short lock. Fitted.
const maxIdleShare = 0.1
