// Lists a folder, and sends the number of its files to itself over a socket.
import java.net.*;
import java.nio.file.*;

public class Echo {
	public static void main(String[] arguments) throws Exception {
		InetAddress self = InetAddress.getLoopbackAddress();
		long files = Files.list(Path.of("/usr/include")).filter(Files::isRegularFile).count();

		try (ServerSocket server = new ServerSocket(0, 1, self); Socket client = new Socket(self, server.getLocalPort())) {
			client.getOutputStream().write((int)files);
			System.out.println(server.accept().getInputStream().read());
		}
	}
}
