use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

/// Gives each request the reply in pieces of `size`, and counts its connections.
async fn server(reply: &[u8], size: usize, closes: bool) -> (reqwest::Request, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/path?q=1", listener.local_addr().unwrap());
    let (reply, connections) = (reply.to_vec(), Arc::new(AtomicUsize::new(0)));
    let count = connections.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::Relaxed);
            stream.set_nodelay(true).unwrap();
            while stream.read(&mut [0; 4096]).await.is_ok_and(|bytes| bytes > 0) {
                for piece in reply.chunks(size) {
                    let _ = stream.write_all(piece).await;
                    tokio::task::yield_now().await;
                }
                if closes {
                    break;
                }
            }
        }
    });
    (reqwest::Request::new(http::Method::POST, url.parse().unwrap()), connections)
}

async fn read(pool: &Arc<Pool>, request: &reqwest::Request) -> io::Result<Vec<u8>> {
    let (mut content, (_, mut body)) = (Vec::new(), send(pool, request).await?.unwrap());
    while let Some(chunk) = std::future::poll_fn(|context| body.poll_chunk(context)).await? {
        content.extend(chunk);
    }
    Ok(content)
}

const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

#[tokio::test]
async fn a_connection_is_used_again_only_if_the_server_keeps_it() {
    let cases = [
        (format!("HTTP/1.1 100 Continue\r\n\r\n{CHUNKED}2\r\nok\r\n0\r\nx-trailer: 1\r\n\r\n"), false, 1),
        ("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok".into(), false, 1),
        ("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nokand more".into(), false, 2),
        ("HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\nok".into(), false, 2),
        ("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok".into(), true, 2),
        ("HTTP/1.0 200 OK\r\n\r\nok".into(), true, 2),
    ];
    for (reply, closes, expected) in cases {
        let (pool, (request, connections)) = (Arc::default(), server(reply.as_bytes(), 1000, closes).await);
        for _ in 0..2 {
            assert_eq!(read(&pool, &request).await.unwrap(), b"ok", "{reply}");
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        assert_eq!(connections.load(Ordering::Relaxed), expected, "{reply}");
    }
}

#[tokio::test]
async fn a_reply_that_is_cut_or_endless_is_an_error() {
    let endless = "x".repeat(200_000);
    let replies = [
        String::new(),
        "SSH-2.0\r\n\r\n".into(),
        "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nok".into(),
        format!("{CHUNKED}2\r\nok\r\n"),
        format!("{CHUNKED}{endless}"),
        format!("HTTP/1.1 200 OK\r\nx: {endless}"),
    ];
    for reply in replies {
        let (request, _) = server(reply.as_bytes(), 1 << 20, reply.len() < endless.len()).await;
        assert!(read(&Arc::default(), &request).await.is_err(), "{reply:.80}");
    }
}

#[tokio::test]
async fn a_server_that_is_beyond_this_client_is_left_to_the_general_one() {
    let replies = [
        (format!("{CHUNKED}2;name=0123456789abcdef\r\nok\r\n0\r\n\r\n"), true),
        ("HTTP/1.1 200 OK\r\ncontent-encoding: GZIP\r\ncontent-length: 0\r\n\r\n".into(), true),
        ("HTTP/1.1 200 OK\r\ncontent-encoding: utf-8\r\ncontent-length: 0\r\n\r\n".into(), false),
    ];
    let pool = Arc::default();
    for (reply, is_left) in replies {
        let (request, connections) = server(reply.as_bytes(), 1000, true).await;
        if let Some((_, mut body)) = send(&pool, &request).await.unwrap() {
            let _ = std::future::poll_fn(|context| body.poll_chunk(context)).await;
        }
        assert_eq!(send(&pool, &request).await.unwrap().is_none(), is_left, "{reply}");
        assert_eq!(connections.load(Ordering::Relaxed), if is_left { 1 } else { 2 });
    }
}

#[tokio::test]
async fn a_refusal_is_read_from_a_server_that_stops_reading() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (pool, mut request) = (Arc::default(), reqwest::Request::new(http::Method::POST, url.parse().unwrap()));
    *request.body_mut() = Some(vec![0; 32 << 20].into());
    let refuse = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.write_all(b"HTTP/1.1 413 Too Large\r\ncontent-length: 2\r\n\r\nno").await.unwrap();
        stream
    };
    let exchange = async { tokio::join!(refuse, read(&pool, &request)) };
    let (_still_open, content) = tokio::time::timeout(std::time::Duration::from_secs(20), exchange).await.unwrap();
    assert_eq!(content.unwrap(), b"no");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]
    #[test]
    fn any_split_gives_the_same_content(chunks in prop::collection::vec("[a0\r\n;]{1,30}", 0..5), size in 1..40usize) {
        let framed: String = chunks.iter().map(|chunk| format!("{:x}\r\n{chunk}\r\n", chunk.len())).collect();
        let content = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let (request, _) = server(format!("{CHUNKED}{framed}0\r\n\r\n").as_bytes(), size, false).await;
            read(&Arc::default(), &request).await
        })?;
        prop_assert_eq!(content, chunks.concat().into_bytes());
    }
}
