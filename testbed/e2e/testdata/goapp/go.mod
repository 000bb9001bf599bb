module goapp

go 1.23
