import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;

/** An HTTP server with one way of being slow for each path. */
public class Server {
	static final List<long[]> heap = new ArrayList<>();
	static long checksum;

	static void priceOrders(long nanos) {
		for (long start = System.nanoTime(); System.nanoTime() - start < nanos;) {
			long state = checksum;
			for (int i = 0; i < 20000; i++)
				state = (state ^ state >> 7) * 0x9e3779b97f4a7c15L + 1;
			checksum = state;
		}
	}

	static void handle(HttpExchange exchange) throws IOException {
		switch (exchange.getRequestURI().getPath()) {
			case "/slow" -> priceOrders(80_000_000);
			case "/collect" -> System.gc();
			default -> checksum++;
		}
		exchange.sendResponseHeaders(200, -1);
		exchange.close();
	}

	public static void main(String[] arguments) throws IOException {
		HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);

		while (heap.size() < 2_000_000)
			heap.add(new long[1]);
		for (int i = 0; i < 3000; i++)
			priceOrders(200_000);
		server.createContext("/", Server::handle);
		server.setExecutor(Executors.newFixedThreadPool(4));
		server.start();
		System.out.println("port " + server.getAddress().getPort() + " ready");
	}
}
