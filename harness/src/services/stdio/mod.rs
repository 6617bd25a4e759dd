//! Stands between the application and an MCP server that it starts: installs the [`shim`], and serves each start.

pub mod shim;

use std::collections::HashMap;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use boundary::timing::SIGTERM_GRACE;
use boundary::{StdioEnding, StdioService, StdioSession};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::{Running, Start, StartError};
use crate::app::environment;
use crate::process::environment::locate;
use crate::process::scratch::Folder;

pub(super) fn start(start: &Start<'_>) -> Result<Running, StartError> {
    let Start { name, service, config, folder, values, provider, .. } = *start;
    let words: Vec<String> = service.stdio_words().iter().map(|word| values.fill(word)).collect();
    let environment = environment::for_child(&config.app, &config.app.env, values);
    let program = locate(&words[0], folder, &environment).ok_or_else(|| {
        let fix = "install it, add its folder to PATH in [app] env, or give `stdio` its path";
        io::Error::other(format!("`{}` is not on PATH; {fix}", words[0]))
    })?;
    let program = std::path::absolute(program)?;
    let own = Folder::new().map_err(io::Error::other)?;
    let (socket, bin) = (own.path().join("mcp"), own.path().join(environment::SHIM_FOLDER));
    let listener = UnixListener::bind(&socket).map_err(|error| {
        io::Error::other(format!(
            "cannot listen at {}: {error}; set TMPDIR to a shorter path",
            socket.display()
        ))
    })?;
    let file = bin.join(program.file_name().unwrap_or_default());
    fs::create_dir(&bin)?;
    write_program(&file, &shim::script(&socket, &bin, &program, &words[1..])?)?;
    let service = StdioService::new(provider.runtime(), name, service, provider.clone());
    let mut accepting = JoinSet::new();
    accepting.spawn(accept(listener, Arc::new(service)));
    Ok(Running {
        observed: file.to_string_lossy().into_owned(),
        direct: program.to_string_lossy().into_owned(),
        upstream: None,
        _parts: Box::new((accepting, own)),
    })
}

fn write_program(path: &Path, text: &[u8]) -> io::Result<()> {
    io::Write::write_all(&mut fs::File::options().write(true).create_new(true).mode(0o700).open(path)?, text)
}

/// A shim makes its connections in a fixed order, and its pid tells them from another's.
async fn accept(listener: UnixListener, service: Arc<StdioService>) {
    let (mut sessions, mut opening) = (JoinSet::new(), HashMap::<_, Vec<_>>::new());
    while let Ok((stream, _)) = listener.accept().await {
        while sessions.try_join_next().is_some() {}
        let Some(pid) = stream.peer_cred().ok().and_then(|peer| peer.pid()) else { continue };
        let mut streams = opening.remove(&pid).unwrap_or_default();
        streams.push(stream);
        match streams.try_into() {
            Ok(all) => drop(sessions.spawn(serve(service.clone(), pid, all))),
            Err(some) => drop(opening.insert(pid, some)),
        }
    }
}

async fn serve(
    service: Arc<StdioService>,
    peer: i32,
    [mut control, client, to_server, from_server]: [UnixStream; 4],
) -> io::Result<()> {
    let (shim, group) = (control.read_i32().await?, control.read_i32().await?);
    // In another pid namespace, its numbers would name other processes here.
    let group = Some(Pid::from_raw(group)).filter(|_| shim == peer && group > 1);
    let signal = move |signal| _ = group.map(|group| killpg(group, signal));
    let (from_client, to_client) = client.into_split();
    let mut serving = std::pin::pin!(service.serve(StdioSession {
        from_client: Box::new(from_client),
        to_client: Box::new(to_client),
        to_server: Box::new(to_server),
        from_server: Box::new(from_server),
        kill: Box::new(move || signal(Signal::SIGKILL)),
    }));
    tokio::select! {
        biased;
        ending = &mut serving => match ending {
            StdioEnding::ByServer => control.write_u8(shim::FOLLOW_SERVER).await?,
            StdioEnding::ByFault => {}
        },
        // The shim has got a signal that was meant for the server.
        _ = control.read_u8() => {
            signal(Signal::SIGTERM);
            tokio::time::timeout(SIGTERM_GRACE, serving).await.ok();
        }
    }
    Ok(())
}
