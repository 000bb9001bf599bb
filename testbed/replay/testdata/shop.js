// A service with one dependency: shop.js 500ms.
const http = require("node:http");

const [host, port] = process.env.ADDR.split(":");
http
  .createServer(async (request, response) => {
    let line = "failed";
    try {
      const signal = AbortSignal.timeout(parseInt(process.argv[2]));
      line = await (await fetch(process.env.PRICES + request.url, { signal })).text();
    } catch {
      response.statusCode = 504;
    }
    const body = `${request.url.split("?")[0]} ${line}`;
    console.log(body);
    response.end(body);
  })
  .listen(Number(port), host);
