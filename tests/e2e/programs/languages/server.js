// An HTTP server with one way of being slow for each path.
'use strict';
const http = require('http');

const rows = Array.from({length: 200000}, (_, id) => ({id, name: `item ${id}`, tags: [id, 1.5]}));
const body = JSON.stringify(rows);

function parseUpload() { // parsing
	return JSON.parse(body).length;
}

function collect() { // collecting
	global.gc();
	return rows.length;
}

const views = {'/fast': () => 0, '/parse': parseUpload, '/collect': collect};
const server = http.createServer(function route(request, response) {
	response.end(`${views[request.url]()}\n`);
});

server.listen(0, '127.0.0.1', () => console.log(`port ${server.address().port} ready`));
