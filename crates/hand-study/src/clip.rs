//! Decodes a video with ffmpeg into the JPEG frames that the widget would send.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use gaptcha_hand::{Frame, FrameError};

/// The long side of the widget's frames, in pixels.
const LONG_SIDE: u32 = 480;
/// On ffmpeg's `-q:v` scale; equivalent to about 0.7 in a browser.
const JPEG_QUALITY: &str = "5";

const EXTENSIONS: [&str; 16] = [
    "3gp", "avi", "flv", "gif", "m4v", "mjpeg", "mjpg", "mkv", "mov", "mp4", "mpeg", "mpg", "ogv",
    "webm", "wmv", "y4m",
];

/// An iterator over a video's frames: upright, scaled down and compressed as the widget's are.
pub struct VideoClip {
    path: PathBuf,
    frame_rate: f32,
    frame_count: u32,
    ffmpeg: Child,
    output: BufReader<ChildStdout>,
    /// ffmpeg's standard error. An unread pipe could fill up and block the process.
    log: File,
    is_finished: bool,
    prefetched: VecDeque<Result<ClipFrame, ClipError>>,
    /// The number of frames read at a time.
    prefetch_count: usize,
}

/// One frame of a [`VideoClip`].
#[derive(Clone, Debug)]
pub struct ClipFrame {
    /// The time since the start of the clip.
    pub at: Duration,
    /// The encoded frame.
    pub jpeg: Vec<u8>,
}

/// Why a video could not be read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum ClipError {
    #[error("reading {} needs ffmpeg; install it and put it on the PATH ({})", .0.display(), .1)]
    NoFfmpeg(PathBuf, io::Error),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    #[error("{} is not a readable video: {}", .0.display(), .1)]
    NotVideo(PathBuf, String),
    #[error("cannot use {}: {}", .0.display(), .1)]
    Frame(PathBuf, FrameError),
}

impl VideoClip {
    /// The widget's frame rate, in frames per second.
    pub const WIDGET_FRAME_RATE: f32 = 12.0;

    /// Whether `path` has a video extension, including `gif`.
    pub fn is_video(path: &Path) -> bool {
        path.extension().is_some_and(|extension| {
            EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    /// Starts reading a video at `frame_rate` frames per second.
    pub fn open(path: &Path, frame_rate: f32) -> Result<Self, ClipError> {
        let io_error = |error| ClipError::Io(path.into(), error);
        // An absolute path is never parsed as an option or a protocol.
        let source = path.canonicalize().map_err(io_error)?;
        let log = tempfile::tempfile().map_err(io_error)?;
        let scale = format!("min(1,{LONG_SIDE}/max(iw*sar,ih))");
        // JPEG is always BT.601 at full range, and ffmpeg converts from BT.709 only on request.
        let filters = format!(
            "fps={frame_rate}:eof_action=pass,scale='round(iw*sar*{scale})':'round(ih*{scale})':\
             out_color_matrix=bt601:out_range=full,setsar=1"
        );
        let mut ffmpeg = Command::new("ffmpeg")
            .args(["-nostdin", "-loglevel", "error", "-protocol_whitelist", "file", "-i"])
            .arg(source)
            .args(["-an", "-vf", &filters, "-pix_fmt", "yuvj420p", "-q:v", JPEG_QUALITY])
            .args(["-huffman", "default", "-f", "mpjpeg", "pipe:1"])
            .stdout(Stdio::piped())
            .stderr(log.try_clone().map_err(io_error)?)
            .spawn()
            .map_err(|error| ClipError::NoFfmpeg(path.into(), error))?;
        let output = BufReader::new(ffmpeg.stdout.take().expect("the output is piped"));
        // On one core, long batches reduce cache eviction between ffmpeg and the caller.
        let prefetch_count =
            if std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
                512
            } else {
                1
            };
        Ok(Self {
            path: path.into(),
            frame_rate,
            frame_count: 0,
            ffmpeg,
            output,
            log,
            is_finished: false,
            prefetched: VecDeque::new(),
            prefetch_count,
        })
    }

    /// Decodes each frame as the server does, and pairs it with its timestamp.
    pub fn decode_frames(self) -> impl Iterator<Item = Result<(Duration, Frame), ClipError>> {
        let path = self.path.clone();
        self.map(move |frame| {
            let ClipFrame { at, jpeg } = frame?;
            Ok((at, Frame::decode(&jpeg).map_err(|error| ClipError::Frame(path.clone(), error))?))
        })
    }

    /// Waits for ffmpeg to exit. Returns its last message if it failed or produced no frame.
    fn wait_for_exit(&mut self) -> io::Result<Option<String>> {
        if self.ffmpeg.wait()?.success() && self.frame_count > 0 {
            return Ok(None);
        }
        let mut log = Vec::new();
        self.log.rewind()?;
        self.log.read_to_end(&mut log)?;
        Ok(Some(
            String::from_utf8_lossy(&log).lines().last().unwrap_or("it has no frames").to_owned(),
        ))
    }

    fn read_frame(&mut self) -> Option<Result<ClipFrame, ClipError>> {
        if self.is_finished {
            return None;
        }
        let failure = match read_part(&mut self.output) {
            Ok(Some(jpeg)) => {
                let at = Duration::from_secs_f64(
                    f64::from(self.frame_count) / f64::from(self.frame_rate),
                );
                self.frame_count += 1;
                return Some(Ok(ClipFrame { at, jpeg }));
            }
            Ok(None) => self.wait_for_exit(),
            Err(error) => Err(error),
        };
        self.is_finished = true;
        match failure {
            Ok(failure) => {
                failure.map(|failure| Err(ClipError::NotVideo(self.path.clone(), failure)))
            }
            Err(error) => Some(Err(ClipError::Io(self.path.clone(), error))),
        }
    }
}

impl Iterator for VideoClip {
    type Item = Result<ClipFrame, ClipError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.prefetched.is_empty() {
            self.prefetched = (0..self.prefetch_count).map_while(|_| self.read_frame()).collect();
        }
        self.prefetched.pop_front()
    }
}

impl Drop for VideoClip {
    fn drop(&mut self) {
        // Both fail only if ffmpeg has already exited.
        let _ = self.ffmpeg.kill();
        let _ = self.ffmpeg.wait();
    }
}

/// Reads the next body of a multipart stream whose parts have a `Content-length` header.
fn read_part(stream: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    for line in stream.by_ref().lines() {
        let line = line?;
        if let Some(value) = line.strip_prefix("Content-length: ") {
            length = Some(value.parse().map_err(io::Error::other)?);
        } else if line.is_empty() && length.is_some() {
            break;
        }
    }
    let Some(mut body) = length.map(|length| vec![0; length]) else { return Ok(None) };
    stream.read_exact(&mut body)?;
    Ok(Some(body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_delimited_by_content_length() {
        let part = |body: &str| {
            format!(
                "--b\r\nContent-type: image/jpeg\r\nContent-length: {}\r\n\r\n{body}\r\n",
                body.len()
            )
        };
        let text = part("one\r\n--b\r\n") + &part("two") + "--b\r\n";
        let mut stream = text.as_bytes();
        let parts: Vec<_> = std::iter::from_fn(|| read_part(&mut stream).unwrap()).collect();
        assert_eq!(parts, [&b"one\r\n--b\r\n"[..], b"two"]);
        assert!(read_part(&mut &part("truncated").as_bytes()[..58]).is_err());
    }
}
