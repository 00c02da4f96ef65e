// A worker on a std::thread, which libstdc++ starts, and the instance's destructor joins.
#include "subject.h"
#include <condition_variable>
#include <future>
#include <mutex>
#include <queue>
#include <thread>

class Worker {
  public:
    ~Worker() {
        push({});
        thread.join();
    }

    Answer square(uint64_t n) {
        Task task([n] { return Answer{subject_build(), n * n}; });
        auto answer = task.get_future();
        push(std::move(task));
        return answer.get();
    }

  private:
    // An empty one ends the thread.
    using Task = std::packaged_task<Answer()>;

    void push(Task task) {
        std::lock_guard lock(mutex);
        tasks.push(std::move(task));
        ready.notify_one();
    }

    Task pop() {
        std::unique_lock lock(mutex);
        ready.wait(lock, [this] { return !tasks.empty(); });
        Task task = std::move(tasks.front());
        tasks.pop();
        return task;
    }

    std::mutex mutex;
    std::condition_variable ready;
    std::queue<Task> tasks;
    std::thread thread{[this] {
        for (Task task = pop(); task.valid(); task = pop()) task();
    }};
};

const char *subject_start(void **instance) {
    *instance = new Worker;
    return nullptr;
}

void subject_stop(void *instance) { delete static_cast<Worker *>(instance); }

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    *answer = static_cast<Worker *>(instance)->square(n);
    return nullptr;
}
